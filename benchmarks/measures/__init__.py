"""The measures by name. The first line of each one's docstring is what `--list` prints."""

from benchmarks.measures.attention import attention
from benchmarks.measures.audit import audit
from benchmarks.measures.backlog import digests, open_requests, waiting
from benchmarks.measures.coding import coding
from benchmarks.measures.controls import controls
from benchmarks.measures.features import features
from benchmarks.measures.groups import groups
from benchmarks.measures.idle import idle
from benchmarks.measures.large import large
from benchmarks.measures.libraries import libraries
from benchmarks.measures.pacing import pacing
from benchmarks.measures.round_trips import round_trips
from benchmarks.measures.rules import replay
from benchmarks.measures.start_up import start_up

MEASURES = {
    "round-trips": round_trips,
    "waiting": waiting,
    "idle": idle,
    "open": open_requests,
    "pacing": pacing,
    "attention": attention,
    "groups": groups,
    "coding": coding,
    "digests": digests,
    "large": large,
    "start-up": start_up,
    "audit": audit,
    "replay": replay,
    "controls": controls,
    "features": features,
    "libraries": libraries,
}
