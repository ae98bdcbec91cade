"""Checks an installation and its cameras."""
