"""Sends events out: ZeroMQ, requests and sinks."""
