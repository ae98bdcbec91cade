"""From pictures to tracks, windows and visits. No I/O and no clock: time is an argument."""
