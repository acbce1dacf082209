"""The chat platforms and their reviewers, as a process that takes orders."""
