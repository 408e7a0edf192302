"""Judging speed and memory, from rounds in which the two sides took turns. Pure, like every other aspect."""
