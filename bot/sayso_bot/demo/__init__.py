"""`sayso demo`: the real bot and client, with stand-ins for Slack and Teams."""
