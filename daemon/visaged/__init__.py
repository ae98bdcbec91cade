"""Watches cameras and tells subscribers which enrolled person has arrived."""
