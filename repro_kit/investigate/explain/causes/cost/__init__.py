"""Explaining a slowdown or a leak: the operators that account for it."""
