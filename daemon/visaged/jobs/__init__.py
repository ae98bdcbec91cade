"""The job runner: a process for checks, uploads and refits."""
