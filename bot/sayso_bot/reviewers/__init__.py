"""The reviewers' door: what the adapters call when a person does something."""
