"""Typed reads for the commands. They return records, or rows that print as a table or as JSON."""
