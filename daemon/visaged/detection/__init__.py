"""Finds and assesses the faces in a picture."""
