"""The faces, scenes and clips of recent visits: holding them, keeping them, and links to them."""
