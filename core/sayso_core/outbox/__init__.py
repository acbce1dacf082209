"""The messages that are owed, which decides when and how to tell people."""
