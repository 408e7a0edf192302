"""A user's own training script: its files, and the curves in what it prints."""
