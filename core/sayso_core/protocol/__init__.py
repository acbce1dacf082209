"""What agents and the bot exchange."""
