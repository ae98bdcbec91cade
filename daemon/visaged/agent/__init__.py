"""`visaged worker`: runs capture workers for a supervisor on another machine, and speaks NATS for them."""
