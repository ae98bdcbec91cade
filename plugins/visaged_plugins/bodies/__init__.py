"""Body detectors."""
