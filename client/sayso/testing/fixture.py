"""The pytest plug-in. It adds one fixture, and changes nothing for a test that does not name it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from sayso.testing import FakeSayso


@pytest.fixture
def fake_sayso() -> "Iterator[FakeSayso]":
    """Fails the test if a scripted answer was never asked for."""
    from sayso.testing import FakeSayso

    with FakeSayso() as fake:
        yield fake
    assert not fake.unused, f"{fake.unused} scripted answer(s) were never asked for."
