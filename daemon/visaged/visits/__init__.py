"""From tracks to visits and their events. No I/O and no clock: time is an argument."""
