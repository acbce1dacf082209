"""What is left of a message that showed an erased request."""

from sayso_core.views.view import Note, View


def blanked() -> View:
    said = "The operator has erased a request that was shown here. Your inbox has whatever still waits."
    return View("[erased]", [Note((said,), "quiet")], "[erased]")
