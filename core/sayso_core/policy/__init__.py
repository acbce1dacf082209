"""The operator's rules, which decide whether to ask a person."""
