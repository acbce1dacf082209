"""The people who review: who they are, when they are there, and what they want sent."""
