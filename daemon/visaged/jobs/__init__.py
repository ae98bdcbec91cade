"""The job runner: a process for checks, uploads, lessons and refits."""
