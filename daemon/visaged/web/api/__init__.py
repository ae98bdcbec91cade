"""The HTTP API, a module for each resource. Its docstrings go into the OpenAPI description."""
