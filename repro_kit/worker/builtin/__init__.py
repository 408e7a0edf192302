"""The built-in workloads: one training loop, and a module with `build` for each model."""
