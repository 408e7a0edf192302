"""Running a user's script, with a file for each hook that the kit puts into MXNet under it."""
