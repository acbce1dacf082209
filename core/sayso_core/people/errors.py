"""What a person is told when what they did counts for nothing."""

from sayso_core.model import address, party
from sayso_core.typed.addresses import bare


class ClickRefused(Exception):
    """The click counts for nothing. The message is for the person who clicked."""


class FormError(Exception):
    """A form must be corrected. `errors` has a sentence for each input at fault."""

    def __init__(self, errors: dict[str, str]) -> None:
        self.errors = errors


def read_party(text: str, input: str) -> str:
    """The person or the group that was typed into a form's input."""
    try:
        return party(bare(text))
    except ValueError:
        raise FormError({input: "Pick someone, or enter one email address or a @group."}) from None


def read_email(text: str, input: str) -> str:
    """The one address that was typed into a form's input, or given to a command."""
    try:
        return address(bare(text))
    except ValueError:
        raise FormError({input: "Enter one email address, such as ben@example.com."}) from None
