"""A cause in MXNet's or GluonNLP's Python, found by giving one release the other's functions. `search` is the entry."""
