"""The built-in workloads. Each one's batches and weights come from `make_arrays` in the module that it names."""
