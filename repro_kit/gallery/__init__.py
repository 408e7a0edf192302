"""The real regressions that the kit ships with, and the mysteries that are made from them."""
