"""What follows the cause: a workaround, and suspect commits. `follow` is the entry."""
