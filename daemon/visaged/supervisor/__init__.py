"""The daemon's first process, which owns the journal and keeps the others running."""
