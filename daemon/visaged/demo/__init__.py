"""Sample faces, and the scene that the demo plays."""
