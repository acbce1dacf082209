import sys
from pathlib import Path

import pytest
from benchmarks.contenders import CONTENDERS
from benchmarks.measures import MEASURES
from benchmarks.processes import Options, trial


@pytest.mark.skipif(sys.platform != "linux", reason="The benchmarks read /proc.")
@pytest.mark.parametrize("contender", ["gate", "teams"])
async def test_the_benchmark_makes_real_round_trips_and_leaves_nothing_running(contender):
    async with trial(contender, Options()) as fresh:
        trips = await (await CONTENDERS[contender](fresh)).trips(agents=3, seconds=0)

    assert len(trips.click_to_agent) == 3 and trips.repeated_clicks == 0
    assert set(trips.cpu) == {"stand-in", "agents", "bot", "Redis"}
    assert not [pid for pids in fresh.pids.values() for pid in pids if Path(f"/proc/{pid}/cwd").exists()]
    assert all(measure.__doc__ for measure in MEASURES.values())
