"""The audit log: signing, reading, archiving and verifying it."""
