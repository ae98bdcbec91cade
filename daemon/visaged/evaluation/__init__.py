"""Accuracy, measured on labelled folders."""
