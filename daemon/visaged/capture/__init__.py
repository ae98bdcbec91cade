"""From a camera's packets to the few pictures that are worth a look."""
