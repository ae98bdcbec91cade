"""From photos, clips and cameras to portraits in the gallery."""
