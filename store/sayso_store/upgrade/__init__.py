"""Upgrading a store of format 1. Nothing outside this folder knows that format."""
