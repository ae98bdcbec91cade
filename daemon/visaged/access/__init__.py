"""Who may use the daemon, and the record of what they did."""
