"""Data frames to Altair charts."""
