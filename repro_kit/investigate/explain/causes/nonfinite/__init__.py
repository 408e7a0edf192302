"""The first NaN or infinity of a run: where it arose, and whose fault it is."""
