"""Who is in a single picture."""
