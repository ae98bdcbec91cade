"""The capture worker: a process that analyses several cameras."""
