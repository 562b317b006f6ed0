"""The searches, on a network whose accuracy and latency follow from its shape, so that each move can be foreseen."""

import itertools
import json

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import layerplan
from layerplan import InputError, compression
from layerplan.compression.pruning import context
from layerplan.compression.pruning import ladder as publishing
from layerplan.compression.pruning.records import LadderVariant, Removal, SearchStep
from layerplan.reports.compression.view import verdict

pytestmark = pytest.mark.slow

EXAMPLE = torch.ones(1, 4)
ACCURACY_OF_BLOCK = {"1": 0.05, "2": 0.001, "3": 0.012, "4": 0.004}


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner, self.outer = nn.Linear(8, 64), nn.Linear(64, 8)

    def forward(self, x):
        return x + self.outer(self.inner(x).relu())


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(4, 8), *(Block() for _ in ACCURACY_OF_BLOCK), nn.Linear(8, 3))


def accuracy(model):
    """A block costs its own accuracy, and a channel 0.00002, or a hundred times that where only one block is left."""
    blocks = {name: block for name, block in model.named_children() if isinstance(block, Block)}
    cut = sum(64 - block.inner.out_features for block in blocks.values())
    return (
        0.9
        - sum(ACCURACY_OF_BLOCK[name] for name in ACCURACY_OF_BLOCK.keys() - blocks)
        - cut * (0.002 if len(blocks) == 1 else 0.00002)
    )


@pytest.fixture(autouse=True)
def latency_is_size(monkeypatch):
    """A microsecond for each parameter."""
    import onnx

    class Sized(context.OnnxSession):
        def __init__(self, model):
            super().__init__(model)
            graph = onnx.load_from_string(model if isinstance(model, bytes) else model.read_bytes()).graph
            self.size = sum(onnx.numpy_helper.to_array(each).size for each in graph.initializer)

    for module in (context, publishing):
        monkeypatch.setattr(module, "OnnxSession", Sized)
        monkeypatch.setattr(module, "latencies", lambda sessions, *_: [each.size / 1000 for each in sessions])


def search(folder, train=lambda model, tuning: None, **options):
    return compression.prune(network(), EXAMPLE, train, accuracy, folder, multiple=8, **options)


def steps_in(folder):
    return [SearchStep(**step) for step in json.loads((folder / "search/journal.json").read_text())["steps"]]


def removed(step):
    return [edit.block for edit in step.edits if isinstance(edit, Removal)]


def test_the_best_recovering_blocks_go_first_and_then_channels(tmp_path):
    tunings = []
    ladder = search(tmp_path, lambda model, tuning: tunings.append(tuning), max_drop=0.01, lighter=0)
    steps = steps_in(tmp_path)
    assert [removed(step) for step in steps[:4]] == [[], ["2"], ["2", "4"], ["2", "4", "3"]]
    # The floor is 0.89, so the last of those is not cached, and the one before it loses all the channels that it can.
    chosen = ladder.chosen
    assert (removed(chosen.step), chosen.missed) == (["2", "4"], [])
    assert chosen.step.widths == {"0": 8, "1.inner": 8, "1.outer": 8, "3.inner": 8, "3.outer": 8, "5": 3}
    assert chosen.quality == pytest.approx(0.9 - 0.005 - 112 * 0.00002)
    assert tunings[0].epochs == 1
    assert all(tuning.rate < 1 for tuning in tunings)
    assert all(step.latency_ms < steps[step.parent].latency_ms for step in steps[1:])


def test_it_goes_back_to_a_deeper_model_when_the_shallowest_fails(tmp_path):
    # With the floor at 0.88, one block is enough. But it is too large whole, and too weak once narrowed.
    ladder = search(tmp_path, max_parameters=600, lighter=0)
    narrowed = [step for step in steps_in(tmp_path) if step.stage == "channels"]
    assert (removed(narrowed[0]), narrowed[0].accuracy < 0.88) == (["2", "4", "3"], True)
    assert (removed(ladder.chosen.step), ladder.chosen.missed) == (["2", "4"], [])
    assert ladder.chosen.step.parameters <= 600


def test_when_nothing_passes_it_names_the_limit_and_keeps_the_nearest_miss(tmp_path):
    ladder = search(tmp_path, max_parameters=300, lighter=0)
    # Two blocks of 8 channels have 2 × 144 parameters, and the ends 67.
    assert ladder.chosen.missed == ["355 parameters are over 300"]
    assert verdict(ladder).startswith(f"No model meets the limits. The nearest is {ladder.chosen.step.name}: 355 param")
    assert ladder.model_of(ladder.chosen).is_file()


def test_each_iterative_step_is_a_variant_that_loads_again(tmp_path):
    def train(model, _):
        model[5].bias.data += 1

    ladder = search(tmp_path, train, method="iterative", ratio=0.5, steps=3)
    inner = [
        sum(width for name, width in variant.step.widths.items() if "inner" in name) for variant in ladder.variants
    ]
    assert inner == [256, 128, 64, 32]
    for variant in ladder.variants:
        module = compression.load_variant(network(), EXAMPLE, tmp_path, variant.step.name)
        assert module[5].bias.detach() == pytest.approx(network()[5].bias.detach() + variant.step.number)
        [output] = context.OnnxSession(ladder.model_of(variant))(EXAMPLE.numpy())
        assert output == pytest.approx(module(EXAMPLE).detach().numpy(), abs=1e-5)
    assert layerplan.solve(layerplan.load(tmp_path / "ladder.json")).choice == {"model": "reference"}


def test_the_test_data_steers_nothing(tmp_path):
    scores = itertools.count()
    rising = search(tmp_path / "a", test=lambda model: next(scores) * model(torch.ones(5, 4)).shape[0])
    falling = search(tmp_path / "b", test=lambda model: -next(scores))
    assert steps_in(tmp_path / "a") == steps_in(tmp_path / "b")
    assert rising.chosen.step == falling.chosen.step
    assert rising.chosen.quality > 0 > falling.chosen.quality


@pytest.mark.parametrize("method", ["speed-first", "iterative"])
def test_a_search_stopped_again_and_again_ends_as_an_unbroken_one(method, tmp_path):
    def train(model, tuning):
        if tuning.epochs > 1 and next(calls) % 2:
            raise KeyboardInterrupt

    whole, calls, stops = search(tmp_path / "whole", method=method), itertools.count(), 0
    while True:
        try:
            broken = search(tmp_path / "broken", train, method=method)
            break
        except KeyboardInterrupt:
            stops += 1
    assert stops > 2
    assert broken.resumed_at_step > 2
    assert [variant.step.widths for variant in broken.variants] == [variant.step.widths for variant in whole.variants]


def test_another_search_is_not_resumed_as_this_one(tmp_path):
    search(tmp_path, method="iterative", steps=2)
    with pytest.raises(InputError, match="differs in its steps; choose another folder"):
        search(tmp_path, method="iterative", steps=1)
    (tmp_path / "mine.onnx").touch()
    search(tmp_path, method="iterative", steps=1, restart=True)
    assert sorted(path.stem for path in tmp_path.glob("*.onnx")) == ["mine", "pruned-1", "reference"]


def test_a_journal_that_names_no_criterion_resumes_by_entropy(tmp_path):
    def stop_at_the_second(model, tuning):
        if next(calls):
            raise KeyboardInterrupt

    calls = itertools.count()
    options = {"method": "iterative", "steps": 3}
    search(tmp_path / "magnitude", **options)
    search(tmp_path / "entropy", importance="entropy", **options)
    with pytest.raises(KeyboardInterrupt):
        search(tmp_path / "stored", stop_at_the_second, importance="entropy", **options)
    path = tmp_path / "stored/search/journal.json"
    journal = json.loads(path.read_text())
    del journal["asked"]["importance"]
    path.write_text(json.dumps(journal))
    with pytest.raises(InputError, match="differs in its importance"):
        search(tmp_path / "stored", importance="magnitude", **options)
    assert search(tmp_path / "stored", **options).resumed_at_step == 2
    assert steps_in(tmp_path / "stored") == steps_in(tmp_path / "entropy") != steps_in(tmp_path / "magnitude")


@pytest.mark.parametrize("method", ["speed-first", "iterative"])
@pytest.mark.parametrize("minutes", [0.3, 5])
def test_it_keeps_to_its_minutes(method, minutes, tmp_path):
    """On a clock where a batch takes 0.05 s and a scoring 0.2 s."""
    now = [0.0]

    def train(model, tuning):
        for _ in tuning.over(range(10**6)):
            now[0] += 0.05

    def evaluate(model):
        now[0] += 0.2
        return accuracy(model)

    clock = compression.Clock(lambda: now[0])
    settings = {"method": method, "minutes": minutes, "clock": clock, "multiple": 8}
    ladder = compression.prune(network(), EXAMPLE, train, evaluate, tmp_path, **settings)
    assert 0.7 * 60 * minutes < now[0] <= 60 * minutes
    assert len(ladder.variants) >= 3


@given(st.lists(st.tuples(st.integers(1, 6), st.integers(0, 4), st.integers(0, 9)), min_size=1, max_size=7))
def test_no_published_variant_is_dominated_or_slower_than_its_parent(models):
    variants = []
    for number, (latency, quality, parent) in enumerate(models):
        shape = {"edits": [Removal(block=str(number))], "parameters": 0, "flops": 0, "widths": {}, "accuracy": 0}
        step = SearchStep(
            number=number, stage="layers", parent=parent % number if number else None, latency_ms=1, **shape
        )
        variants.append(LadderVariant(step=step, latency_ms=latency, speedup=1, quality=quality, metrics={}, missed=[]))
    kept = publishing.pareto_front(variants, [variant.step for variant in variants])
    assert kept[0] is variants[0]
    assert len(kept) > 1 or all(
        variant.latency_ms >= variants[0].latency_ms for variant in variants if variant.step.parent == 0
    )
    for variant in kept[1:]:
        assert variant.latency_ms < variants[variant.step.parent].latency_ms
        others = [other for other in kept if other is not variant]
        assert not any(other.latency_ms <= variant.latency_ms and other.quality >= variant.quality for other in others)
