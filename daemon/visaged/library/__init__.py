"""Recognition in the caller's own process, with no daemon."""
