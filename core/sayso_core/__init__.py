"""Sayso's models and rules. Pure: no I/O and no clock."""
