"""The daemon: its supervisor, workers and sockets."""
