"""Files and the network: where things are, downloads, the cache, and the guard on output files."""
