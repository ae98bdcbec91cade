"""Cameras and sinks that are set up in the console: where they are stored, and what they may use and show."""
