"""Plan both sides, run, and judge. Every search is a loop over this."""
