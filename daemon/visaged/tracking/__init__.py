"""Follows each person from picture to picture. No I/O and no clock: time is an argument."""
