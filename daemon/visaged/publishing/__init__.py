"""The ways out for events: ZeroMQ, requests and sinks."""
