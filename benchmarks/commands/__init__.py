"""The timings of commands and requests."""
