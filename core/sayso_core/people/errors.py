"""What a person is told when what they did counts for nothing."""


class ClickRefused(Exception):
    """The click counts for nothing. The message is for the person who clicked."""


class FormError(Exception):
    """A form must be corrected. `errors` has a sentence for each input at fault."""

    def __init__(self, errors: dict[str, str]) -> None:
        self.errors = errors
