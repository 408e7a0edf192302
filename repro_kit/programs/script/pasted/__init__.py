"""Code as people paste it into a report, made into Python 3 in which every line keeps its number."""
