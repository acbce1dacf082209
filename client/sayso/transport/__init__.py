"""How messages reach an agent's queue, and answers come back: over Redis or HTTP."""
