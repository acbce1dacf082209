"""The bot's side of Redis."""
