"""What a run is, and the few types that every other package uses."""
