"""Reading many records at once, outside any transaction."""

from collections.abc import Iterable

from sayso_core.change import R
from sayso_store.store import Store


async def load(store: Store, kind: type[R], names: Iterable[str]) -> list[R]:
    """The records with these names that exist and are of this kind, for reading only."""
    documents = await store.documents([name for name in names if name.startswith(f"{kind.kind}:")])
    return [kind.decode(document) for document in documents if document]
