"""Comparing printed logs, which have no measured noise."""
