"""Backups, and noticing and mending a store that has lost changes."""
