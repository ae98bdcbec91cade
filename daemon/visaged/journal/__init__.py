"""Numbered events: their store and their ways out."""
