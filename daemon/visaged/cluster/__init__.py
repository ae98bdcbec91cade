"""What a supervisor needs to take workers from other machines. Nothing imports it on one machine."""
