"""Where events go besides ZeroMQ."""
