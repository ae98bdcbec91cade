"""Where video comes from, by URL scheme."""
