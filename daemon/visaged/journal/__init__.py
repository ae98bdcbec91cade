"""Events on the disk: their numbers, store, search and repair."""
