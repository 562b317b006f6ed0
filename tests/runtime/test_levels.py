"""Moving along a ladder while running."""

import json
import queue

import pytest

import layerplan
from layerplan.runtime.execution import governing
from support import models
from support.models import assert_same, random_inputs, uncut, wait_until


@pytest.fixture(scope="module")
def ladder(tmp_path_factory):
    """The variants have the same tensors, so a mixture would run, and only its outputs would tell."""
    folder = tmp_path_factory.mktemp("ladder")
    paths = {name: models.branching(folder / f"{name}.onnx", seed) for seed, name in enumerate(["light", "heavy"])}
    variants = [{"name": name, "score": n, "model": path.name} for n, (name, path) in enumerate(paths.items())]
    (folder / "ladder.json").write_text(json.dumps({"tasks": [{"name": "det", "variants": variants}]}))
    document = models.profiled(folder / "ladder.json", time=4.0)
    document["tasks"][0]["period"] = 10  # so that jobs overlap, and the plan is never idle
    layers = [{"name": f"block-0{n}", "device": device, "start": 4 * n} for n, device in enumerate("aabb")]
    levels = [
        {
            "choice": {"det": name},
            "score": n,
            "footprint": [0.2 + 0.4 * n, 0, 0],
            "tasks": [{"name": "det", "layers": layers}],
        }
        for n, name in enumerate(paths)
    ]
    return layerplan.Plan(**document), levels[1] | {"levels": levels}, paths


@pytest.mark.parametrize("policy", ["plan", "priority", "threads"])
@pytest.mark.slow
def test_no_job_runs_half_on_one_variant_and_half_on_another(ladder, policy):
    plan, result, paths = ladder
    box = queue.SimpleQueue()
    found = []
    inputs, outputs = {"det": lambda job: random_inputs(job.shapes, job.number)}, {"det": lambda *x: box.put(x)}
    with layerplan.Executor(plan, result, policy=policy, ladder=True, inputs=inputs, outputs=outputs) as executor:
        for turn in range(13):
            executor.switch_to(turn % 2)
            since = executor.seconds
            found.append(box.get(timeout=60))
            while found[-1][0].release < since + 0.02:  # so that jobs of this level are in flight at the next switch
                found.append(box.get(timeout=60))
    found += [box.get() for _ in range(box.qsize())]
    measured = executor.measurements()
    for job, values in found:
        assert_same(values, uncut(paths[job.variant], random_inputs(job.shapes, job.number)))
    assert {job.variant for job, _ in found} == {"light", "heavy"}
    assert len({job.number for job, _ in found}) == len(found)
    assert len(measured.switches) == 12
    assert [(switch.previous_level, switch.level) for switch in measured.switches[:2]] == [(0, 1), (1, 0)]
    assert [(each.level, each.variant) for each in measured.levels] == [(0, "light"), (1, "heavy")]
    (task,) = measured.tasks
    assert sum(each.finished for each in measured.levels) == task.jobs - task.dropped
    assert sum(each.jobs for each in measured.misses) == task.misses
    assert measured.tasks[0].jobs + measured.tasks[0].skipped == pytest.approx(executor._interval.closes / 0.01, abs=1)


@pytest.mark.slow
def test_the_governor_follows_the_readings(ladder, monkeypatch, tmp_path, open_page):
    """The governor is given a clock of its own, which takes half a second a reading."""
    others, clock, real = [0.1], iter(range(10**6)), layerplan.Governor.observe
    monkeypatch.setattr(governing, "SAMPLE_SECONDS", 0)
    monkeypatch.setattr(layerplan.Governor, "observe", lambda self, _, *free: real(self, next(clock) / 2, *free))
    monkeypatch.setattr(layerplan.Sensors, "read", lambda _: (0.8 - 0.4 * executor.level - others[0], 0.5, None))
    executor = layerplan.Executor(*ladder[:2], govern=True)
    with executor:
        for others[0], level in (0.1, 1), (0.7, 0), (0.1, 1):
            wait_until(lambda level=level: executor.level == level)
    measured = executor.measurements()
    assert [switch.level for switch in measured.switches] == [1, 0, 1]
    assert measured.switches[1].reason.startswith("compute ")
    layerplan.report_run(measured, tmp_path / "run.html")
    assert "Changes of level" in open_page(tmp_path / "run.html").content()


@pytest.mark.slow
def test_one_level_can_be_run_and_split(ladder, tmp_path):
    plan, result, paths = ladder
    assert {block.variant for block in layerplan.run(plan, result, 0.05, level=0).blocks} == {"light"}
    first = layerplan.split(plan, result, tmp_path, level=0)[0]
    inputs = random_inputs({"image": (1, 3, 16, 16), "gain": (1, 8, 1, 1)}, 0)
    early = uncut(tmp_path / first.file, {name: inputs[name] for name in first.inputs})["Relu:1"]
    assert early == pytest.approx(uncut(paths["light"], inputs)["Relu:1"], abs=1e-5)
    with pytest.raises(layerplan.InputError, match="there is no level 2; the ladder has 0 to 1"):
        layerplan.run(plan, result, level=2)
