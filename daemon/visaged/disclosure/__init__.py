"""All that is held about one person, gathered for an access request."""
