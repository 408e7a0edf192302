"""A module with `make_arrays` for each workload: its batches and starting weights."""
