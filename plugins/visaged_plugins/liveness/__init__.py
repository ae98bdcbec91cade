"""Telling a face from a photo of one."""
