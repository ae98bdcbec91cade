"""Workers on other machines: what is said over NATS, and the supervisor's end of it. docs/cluster.md."""
