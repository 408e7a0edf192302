"""Small graphs of MXNet operators: writing them as Python, replaying, checking and shrinking them."""
