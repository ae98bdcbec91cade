"""Finds ONVIF cameras and their streams. Nothing here runs unless the user asks for it."""
