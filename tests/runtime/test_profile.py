import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import onnx
import pytest

import layerplan
from layerplan.runtime import devices, onnx_runtime
from layerplan.runtime.engines import Engines
from layerplan.runtime.execution.job_tracker import JobTracker
from layerplan.runtime.execution.mode_interval import ModeInterval
from layerplan.runtime.models.blocks import BlockedModel
from layerplan.runtime.models.cuts import FUSION_PENALTY, best_cuts, places_to_cut
from layerplan.runtime.models.file import ModelFile
from layerplan.runtime.models.network import OnnxNetwork
from layerplan.runtime.profiling import measuring, packing
from layerplan.runtime.profiling.measuring import block_times
from layerplan.runtime.profiling.overhead import Overhead, executor_overhead
from layerplan.runtime.profiling.timing import alike, load_chain
from support import models
from support.models import FLOAT, Builder, two_cores

LIGHT = Path(onnx.__file__).parent / "backend/test/data/light"


def test_pieces_are_joined_into_even_blocks():
    # 3 + 1 | 2 + 2 | 4
    assert best_cuts([3, 1, 2, 2, 4], [0, 0, 0, 0], 3) == [1, 3]
    assert best_cuts([3, 1], [0], 1) == []


def test_a_cut_through_more_tensors_must_pay_for_itself():
    # In units of the mean: 1 | 1 costs 2 and a penalty of 0.1. 0.9 | 1.1 costs 2.02, and 0.5 | 1.5 costs 2.5.
    assert best_cuts([9, 1, 10], [0, 1], 2) == [0]
    assert best_cuts([5, 5, 10], [0, 1], 2) == [1]


@pytest.mark.slow
def test_resnet_is_cut_between_its_fused_operators():
    network = OnnxNetwork(ModelFile(LIGHT / "light_resnet50.onnx"), {})
    places = places_to_cut(network, 16)
    following = {network.flow.nodes[network.flow.steps[place]].op_type for place in places}
    assert following <= {"Conv", "MaxPool", "AveragePool", "Gemm"}
    # After the stem and its pooling, after each of the 16 residual blocks, and before the classifier.
    assert sum(penalty == 0 for penalty in places.values()) == 19
    assert max(places.values()) < FUSION_PENALTY


def test_no_fixed_shape_crosses_a_cut(document):
    cuts = {
        task["name"]: {x.split(":")[0] for y in task["layers"][:-1] for x in y["cut"]} for task in document["tasks"]
    }
    assert not cuts["transformer"] & {"Shape", "Concat"}


def test_a_time_is_the_quantile_and_the_executors_overhead_times_the_margin(files, monkeypatch):
    def samples(chains, *_):  # 1 to 101 ms on one device, and three times that on the other
        ramp = np.arange(1, 102)[:, None] / 1e3 * [1, 2]
        return {device: [ramp * factor] for device, factor in zip(chains, (1, 3), strict=True)}

    monkeypatch.setattr(measuring, "time_under_load", samples)
    monkeypatch.setattr(measuring, "executor_overhead", lambda *_: Overhead(per_job=0.004, per_block=0.001))
    workload = layerplan.profile(f"{files['branching']}@30", devices=two_cores(), blocks=2, quantile=0.9, margin=1.5)
    first, second = workload.tasks[0].layers
    assert first.time == pytest.approx({"a": 95 * 1.5, "b": 277 * 1.5}, abs=0.002)
    assert second.time == pytest.approx({"a": 183 * 1.5, "b": 547 * 1.5}, abs=0.002)
    assert not first.transfer
    assert min(second.transfer["a"], second.transfer["b"]) > 0
    assert (workload.machine.quantile, workload.machine.margin, workload.tasks[0].rate) == (0.9, 1.5, 30)
    assert "1.8 times the usual" in workload.origin["notes"][0]  # 91 / 51


def test_the_overhead_covers_a_late_wake_up_and_the_step_between_blocks(monkeypatch):
    def slowly(real, seconds):
        return lambda *given: (time.sleep(seconds), real(*given))[1]

    monkeypatch.setattr(ModeInterval, "release", slowly(ModeInterval.release, 0.003))
    monkeypatch.setattr(JobTracker, "run", slowly(JobTracker.run, 0.001))
    overhead = executor_overhead(devices.detect_devices()[0], 10, 0.5)
    assert overhead.per_job >= 0.004
    assert overhead.per_block >= 0.001


def test_only_devices_of_one_kind_and_speed_share_their_times():
    a, b, little, wide = (devices.RuntimeDevice(name, "cpu", (0,), threads=1 + (name == "w")) for name in "ablw")
    samples = {device: [np.full((3, 2), time)] for device, time in {a: 1.0, b: 1.05, little: 2.0, wide: 1.0}.items()}
    assert alike(samples) == [[a, b], [little], [wide]]


@pytest.mark.slow
def test_a_block_that_an_accelerator_refuses_gets_no_time_there(files, monkeypatch):
    def load(self, network, part, device, cpu_may_help=False):
        if device.name == "b" and network.flow.steps[-1] in part.steps:
            raise layerplan.InputError("no such operator")
        return real(self, network, part, device)

    real, board = Engines.load, two_cores()
    monkeypatch.setattr(Engines, "load", load)
    parsed = devices.parse_devices(board)
    monkeypatch.setattr("layerplan.runtime.profiling.board.parse_devices", lambda *_: parsed)
    monkeypatch.setattr(devices.RuntimeDevice, "is_cpu", property(lambda self: self.name == "a"))
    workload = layerplan.profile(files["branching"], devices=board, blocks=3, runs=2)
    assert [sorted(layer.time) for layer in workload.tasks[0].layers] == [["a", "b"], ["a", "b"], ["a"]]
    assert any('"b" cannot run "block-02"' in note for note in workload.origin["notes"])


@pytest.mark.parametrize(("mixes_jobs", "sizes"), [(False, [2, 4]), (True, [])])
def test_batching_is_offered_only_if_it_keeps_the_outputs(tmp_path, monkeypatch, mixes_jobs, sizes):
    net = Builder({"x": (FLOAT, ["n", 8])})
    x = net.op("MatMul", "x", net.weight(8, 8))
    net.save(tmp_path / "m.onnx", net.op("Softmax", x, axis=0 if mixes_jobs else 1))
    network, device = OnnxNetwork(ModelFile(tmp_path / "m.onnx"), {"x": (1, 8)}), devices.detect_devices()[0]
    chain = load_chain(Engines(), BlockedModel(network, [network.part(network.flow.steps)]), device, [])
    monkeypatch.setattr(packing, "LEAST_GAIN", 0)
    assert list(packing.batch_gains(chain, device)) == sizes


def test_clusters_are_detected_and_a_gpu_keeps_a_core(tmp_path, monkeypatch):
    for core, capacity in enumerate([400, 400, 1000, 1024, 1024]):
        (tmp_path / f"cpu{core}").mkdir()
        (tmp_path / f"cpu{core}/cpu_capacity").write_text(f"{capacity}\n")
    monkeypatch.setattr(devices, "CPU_FACTS", tmp_path)
    monkeypatch.setattr(devices, "usable_cores", lambda: [0, 1, 2, 3, 4])
    monkeypatch.setattr(devices.ort, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    assert {x.name: x.cores for x in devices.detect_devices()} == {"big": (2, 3), "little": (0, 1), "gpu": (4,)}


def test_a_provider_that_does_not_start_is_no_silent_cpu_run(files, monkeypatch):
    """As with a CUDA build whose libraries are missing: it lists the provider, and then leaves it out."""
    real = onnx_runtime.ort.InferenceSession
    monkeypatch.setattr(devices.ort, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(devices.ort, "InferenceSession", lambda model, options, *_, **__: real(model, options))
    with pytest.raises(layerplan.InputError, match='device "gpu": CUDAExecutionProvider did not start'):
        layerplan.profile(files["branching"], devices={"gpu": "cuda:0"})


@pytest.mark.parametrize(
    ("board", "message"),
    [
        ({"d": "dla:0"}, "moves a DLA's work to the GPU .* `layerplan import trtexec`"),
        ({"d": "DLA:1"}, "moves a DLA's work"),
        ({"g": "tensorrt:0"}, "ORT_TENSORRT_DLA_ENABLE is set"),
        ({"n": "qnn:1"}, "cannot be told which accelerator"),
        ({"a": "cpu", "x": "xnnpack"}, "xnnpack computes on the CPU, and no core is left"),
    ],
)
def test_no_time_is_booked_on_hardware_that_may_not_do_the_work(files, monkeypatch, board, message):
    monkeypatch.setattr(devices.ort, "get_available_providers", devices.ort.get_all_providers)
    monkeypatch.setenv("ORT_TENSORRT_DLA_ENABLE", "1")
    with pytest.raises(layerplan.InputError, match=message):
        layerplan.profile(files["branching"], devices=board)


def test_a_workload_that_was_profiled_on_a_dla_opens_but_does_not_run(document):
    document["machine"]["devices"]["b"] = "dla:0"
    workload = layerplan.Workload(**document)
    with pytest.raises(layerplan.InputError, match="moves a DLA's work"):
        layerplan.run(workload, policy="priority")


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("branching", {"devices": {"gpu": "cuda:0"}}, "has no CUDAExecutionProvider; first run `pip uninstall onnxr"),
        ("branching", {"devices": {"gpu": "cuad:0"}}, 'did you mean "cuda"'),
        ("branching", {"devices": {"a": "cpu:9999"}}, "core 9999 is not available"),
        ("branching", {"devices": {"a": "cpu:3-1"}}, "is not a list of cores"),
        ("branching", {"devices": {"a": "cpu", "b": "cpu"}}, '"a", "b" share core'),
        ("branching", {"blocks": 0}, "blocks"),
        ("branching", {"margin": 0.5}, "margin"),
        ("branching", {"weights": {"branchin": 2}}, 'did you mean "branching"'),
        ("branching", {"deadlines": {"branching": "soon"}}, '"soon" is not a number'),
        ("branching", {"shapes": {"image": "1x3x8x8"}}, "has a fixed shape"),
        ("transformer", {}, r'input "tokens" \(batchxlength\) has no fixed shape; .* --shape tokens=1x1'),
        ("transformer", {"shapes": {"tokens": "1x4"}}, 'input "mask"'),
        ("transformer", {"shapes": {"token": "1x4"}}, 'did you mean "tokens"'),
        ("transformer", {"shapes": {"tokens": "4", "mask": "4"}}, "cannot have the shape 4"),
        ("transformer", {"shapes": {"tokens": "1x4", "mask": "1x5"}}, r"transformer\.onnx.*: ONNX Runtime cannot"),
        ("transformer", {"shapes": {"batch": 10**6, "length": 10**6}}, "which is the limit"),
        ("transformer", {"shapes": {"tokens": "1x-4"}}, "is not a shape"),
    ],
)
def test_mistakes_are_named(files, model, options, message):
    with pytest.raises(layerplan.InputError, match=message):
        layerplan.profile(files[model], **options)


@pytest.mark.parametrize("rate", ["0", "-3", "fast", "29,97", ""])
def test_a_bad_rate_is_named(files, rate):
    with pytest.raises(layerplan.InputError, match="the rate"):
        layerplan.profile(f"{files['branching']}@{rate}")


@pytest.mark.slow
def test_a_damaged_model_is_refused_and_never_crashes(files, tmp_path):
    whole, random = files["picky"].read_bytes(), np.random.default_rng(0)
    for content in b"", b"version https://git-lfs.github.com/spec/v1\n", whole[: len(whole) // 2], random.bytes(999):
        (tmp_path / "m.onnx").write_bytes(content)
        with pytest.raises(layerplan.InputError, match=r"m\.onnx: is not an ONNX model"):
            layerplan.profile(tmp_path / "m.onnx")
    refused = 0
    for _ in range(150):
        content = bytearray(whole)
        content[random.choice([*range(800), *range(-40, 0)])] = random.integers(256)
        (tmp_path / "m.onnx").write_bytes(content)
        try:
            layerplan.split_model(tmp_path / "m.onnx", tmp_path / "blocks", blocks=2)
        except layerplan.InputError:
            refused += 1
    assert refused > 50


def test_missing_weights_are_named_and_no_input_is_overwritten(files, tmp_path):
    with pytest.raises(layerplan.InputError, match=r'weights file "external\.weights" is not in its folder'):
        layerplan.profile(shutil.copy(files["external"], tmp_path))
    with pytest.raises(layerplan.InputError, match="is an input"):
        layerplan.profile(files["external"], files["external"].with_suffix(".weights"))


@pytest.mark.parametrize("suffix", ["yaml", "json"])
@pytest.mark.slow
def test_the_workload_reads_back_and_moves_with_its_models(tmp_path, suffix):
    (tmp_path / "here/nets").mkdir(parents=True)
    paths = [models.branching(tmp_path / "here/nets" / name) for name in ("no.onnx", "a@b=c.onnx")]
    asked = [f"{paths[0]}@100/3", paths[1], f"{paths[0]}@10 Hz", f"1.10={paths[0]}@10"]
    workload = layerplan.profile(asked, tmp_path / f"here/w.{suffix}", runs=2, weights={"no": "20"})
    loaded = layerplan.load((tmp_path / "here").rename(tmp_path / "there") / f"w.{suffix}")
    assert loaded.content_hash() == workload.content_hash()
    assert [task.name for task in loaded.tasks] == ["no", "a@b=c", "no-2", "1.10"]
    assert (loaded.tasks[0].model, loaded.tasks[0].weight, loaded.tasks[1].period % 100) == ("nets/no.onnx", 20, 0)
    assert layerplan.run(loaded, duration=0.05, policy="priority").tasks[0].jobs == 2


@pytest.mark.slow
def test_a_selection_gives_a_task_with_variants(tmp_path, files, picky_inputs):
    (tmp_path / "out").mkdir()
    variants = [
        {"name": f"v{n}", "metrics": {"map": n / 4}, "uses": {"memory": n}, "model": f"v{n}.onnx"} for n in (1, 3)
    ]
    for n in 1, 3:
        models.branching(tmp_path / f"out/v{n}.onnx", stages=n)
    ladder = {"capacity": {"memory": 3}, "tasks": [{"name": "det", "weight": 2, "variants": variants}]}
    (tmp_path / "out/ladder.json").write_text(json.dumps(ladder))
    asked = [f"{tmp_path}/out/ladder.json@2", f"{files['picky']}@2"]
    layerplan.profile(asked, tmp_path / "w.yaml", inputs=picky_inputs, runs=2)
    plan = layerplan.load(tmp_path / "w.yaml")
    assert [(x.name, x.model, x.uses) for x in plan.tasks[0].variants] == [
        ("v1", "out/v1.onnx", {"memory": 1}),
        ("v3", "out/v3.onnx", {"memory": 3}),
    ]
    measured = layerplan.run(plan, layerplan.solve(plan, iterations=20), 0.1)
    assert {(block.task, block.variant) for block in measured.blocks} == {("det", "v3"), ("picky", None)}


@pytest.mark.slow
def test_telemetry_is_off_before_onnx_runtime_loads():
    program = (
        "import os, sys, layerplan.runtime; print(os.environ['ORT_DISABLE_TELEMETRY'], 'onnxruntime' in sys.modules)"
    )
    clean = {key: value for key, value in os.environ.items() if key != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.run([sys.executable, "-c", program], env=clean, capture_output=True).stdout == b"1 False\n"


def test_blocks_share_the_quantile_of_whole_runs():
    # Each block is disturbed in another run, so the slowest run takes 8, and not the 5 + 7 of the slowest blocks.
    runs = np.array([[1, 3, np.nan], [5, 3, np.nan], [1, 7, np.nan]])
    assert block_times(runs, 1.0) == pytest.approx([2, 6, np.nan], nan_ok=True)


def test_the_refusal_names_the_block_that_no_accelerator_can_run(files, monkeypatch):
    def load(self, network, part, device, cpu_may_help=False):
        if network.flow.steps[-1] in part.steps:
            raise layerplan.InputError("the last block is refused")
        if device.name == "a":
            raise layerplan.InputError("an earlier block is refused")
        return real(self, network, part, device)

    real = Engines.load
    network = OnnxNetwork(ModelFile(files["branching"]), {})
    steps = network.flow.steps
    model = BlockedModel(network, [network.part(steps[:1]), network.part(steps[1:])])
    accelerators = devices.parse_devices(two_cores())
    monkeypatch.setattr(Engines, "load", load)
    monkeypatch.setattr(devices.RuntimeDevice, "is_cpu", False)
    with pytest.raises(layerplan.InputError, match=r"^the last block is refused\. No device can run"):
        measuring._load([model], accelerators, [], lambda _: None)


def test_a_model_without_inputs_is_refused_even_with_a_sample(tmp_path):
    constant = onnx.helper.make_node("Constant", [], ["y"], value_float=1.0)
    graph = onnx.helper.make_graph([constant], "constant", [], [onnx.helper.make_tensor_value_info("y", FLOAT, [])])
    model = onnx.helper.make_model(graph, ir_version=8, opset_imports=[onnx.helper.make_opsetid("", 14)])
    onnx.save(model, tmp_path / "constant.onnx")
    np.save(tmp_path / "sample.npy", np.zeros(1))
    with pytest.raises(layerplan.InputError, match="has no operator that reads the model's input"):
        layerplan.profile(tmp_path / "constant.onnx", inputs=tmp_path)
