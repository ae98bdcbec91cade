"""The HTTP API, a module for each resource. Docstrings of routes and models go into the OpenAPI description."""
