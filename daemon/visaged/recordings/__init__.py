"""`scan`: finds recordings, dates them, joins segments into streams, and searches those."""
