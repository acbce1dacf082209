"""Sending and redrawing messages on the chat platforms."""
