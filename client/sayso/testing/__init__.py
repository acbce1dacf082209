"""An in-memory Sayso for your tests, on the real rules. Pass it to the code under test: it is not global."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sayso.testing.fake import FakeSayso
else:

    def __getattr__(name: str) -> Any:
        """pytest imports this package on every run, so the client is loaded only when it is named."""
        if name != "FakeSayso":
            raise AttributeError(f"module 'sayso.testing' has no attribute {name!r}")
        from sayso.testing.fake import FakeSayso

        return FakeSayso


__all__ = ["FakeSayso"]
