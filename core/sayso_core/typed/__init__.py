"""What people type, read as they meant it. Each reader raises `Unclear` sooner than guess."""


class Unclear(ValueError):
    """The text has no reading, or several. The message tells the person what to type."""
