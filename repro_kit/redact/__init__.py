"""Finding secrets, names and data in what is about to leave the machine, and taking them out."""
