"""The enrolled people and their faces."""
