"""Finding out who is in each group."""
