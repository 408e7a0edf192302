"""What a script needs in order to run as it was pasted."""
