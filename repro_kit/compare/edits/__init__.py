"""Two sides that ran different versions of the user's code. Lines have moved, and weights may have other names."""
