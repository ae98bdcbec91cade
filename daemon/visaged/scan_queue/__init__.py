"""`scan --cluster`: the parts of a scan, as jobs in a JetStream work queue that joined workers take."""
