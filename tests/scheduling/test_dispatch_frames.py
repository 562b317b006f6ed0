"""No frame that goes through an exported table is older than the result says. `--cases 2000` runs the whole study."""

import itertools
import random
from collections import Counter

import pytest

import layerplan
from support.frames import TOLERANCE, Dispatcher
from support.random_pipelines import solved_pipelines

SLACK = 10 * TOLERANCE


def too_old(dispatcher, runs, result):
    """The chains on which a frame had a larger age or reaction than the result states."""
    found = dispatcher.latencies(runs)
    return [x.name for x in result.chains if found[x.name][0] > x.age + SLACK or found[x.name][1] > x.reaction + SLACK]


def features_of(made, result, dispatcher):
    """What a case exercises."""
    rows = dispatcher.rows
    reads = [entry.split(":") for row in rows for entry in row.get("reads_from", "").split()]
    return {
        "margin": result.objective_name == "margin",
        "per job": any(entry.jobs for entry in result.tasks),
        "cycle": any(len(set(chain["path"])) < len(chain["path"]) for chain in made["chains"]),
        "after": any("after" in each for each in made["tasks"]),
        "reads an earlier hyperperiod": any(back != "0" for _, back in reads),
        "reads a row without time": any(not rows[int(row)]["device"] for row, _ in reads),
        "reads in a later lap": any(row.get("reads_from") and row["lap"] != "0" for row in rows),
        "shares hardware": any(row.get("freed_by") for row in rows),
    }


@pytest.mark.slow
def test_no_frame_is_older_than_the_result_says(cases, tmp_path):
    table = tmp_path / "table.csv"
    seen = Counter()
    for seed, made, problem, result in itertools.islice(solved_pipelines(), cases or 60):
        rng = random.Random(seed)
        assert layerplan.export(problem, table, result).valid, seed
        assert layerplan.check(problem, table).violations == [], seed
        dispatcher = Dispatcher(made, table)

        as_planned = dispatcher.run(early=False)
        assert all(run.start <= run.planned_start + SLACK for run in as_planned), seed
        stated = {x.name: pytest.approx((x.age, x.reaction), abs=SLACK) for x in result.chains}
        assert dispatcher.latencies(as_planned) == stated, seed

        def sooner(rng=rng):
            return rng.choice([1, 0.01, rng.uniform(0.01, 1)])

        for early, share in (True, lambda: 1), (True, sooner), (True, sooner), (False, sooner):
            runs = dispatcher.run(early=early, share=share)
            assert too_old(dispatcher, runs, result) == [], seed
            assert dispatcher.overlaps(runs) == [], seed
        overrunning = dispatcher.run(early=True, share=lambda rng=rng: rng.uniform(0.01, 4))
        assert dispatcher.overlaps(overrunning) == [], seed

        # The same judge must catch a dispatcher that overlooks either column.
        careless = Dispatcher(made, table, ignoring="reads_from")
        seen["too old without reads_from"] += bool(too_old(careless, careless.run(early=True), result))
        careless = Dispatcher(made, table, ignoring="freed_by")
        seen["overlaps without freed_by"] += bool(careless.overlaps(careless.run(early=True)))
        seen.update(features_of(made, result, dispatcher), tables=1, chains=len(result.chains))
    print(dict(seen))
    assert min(seen.values()) > seen["tables"] / 20
