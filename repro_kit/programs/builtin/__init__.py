"""The built-in workloads, and the arrays that every stack gets for them."""
