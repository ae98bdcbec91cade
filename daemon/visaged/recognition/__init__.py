"""The mathematics of matching, on arrays."""
