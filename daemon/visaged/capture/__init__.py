"""From a camera's packets to the few pictures that need analysing."""
