"""The fault run. docs/contributors/faults.md describes it."""
