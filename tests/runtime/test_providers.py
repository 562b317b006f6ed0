"""Providers' options and TensorRT's caches. The CPU stands in for an accelerator, and records what it was asked."""

import json
from pathlib import Path

import pytest

import layerplan
from layerplan.cli.commands import running
from layerplan.runtime import devices, onnx_runtime, tensorrt_cache
from layerplan.runtime.devices import RuntimeDevice, parse_device, parse_devices
from layerplan.runtime.engines import Engines
from layerplan.runtime.models.file import ModelFile
from layerplan.runtime.models.network import OnnxNetwork
from layerplan.runtime.onnx_runtime import ort
from support import models


class Accelerator:
    """What the sessions were given. Like TensorRT, it saves an engine in its cache, and fails on a damaged one."""

    def __init__(self):
        self.options = []
        self.builds = 0
        self._session = ort.InferenceSession

    def open(self, model, _settings, providers, **_):
        name, options = providers[0]
        self.options.append(options)
        if "trt_engine_cache_path" in options:
            engine = Path(options["trt_engine_cache_path"], "same-name-for-any-weights.engine")
            if not engine.exists():
                self.builds += 1
                engine.write_text("whole")
            if engine.read_text() != "whole":
                raise RuntimeError("could not deserialize engine")
        session = self._session(model, providers=[onnx_runtime.CPU])
        session.get_providers = lambda: [name]
        return session


@pytest.fixture(autouse=True)
def accelerator(monkeypatch, tmp_path):
    accelerator = Accelerator()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(ort, "get_available_providers", ort.get_all_providers)
    monkeypatch.setattr(ort, "InferenceSession", accelerator.open)
    monkeypatch.setattr(RuntimeDevice, "memory", None)
    monkeypatch.setattr(devices, "VERSION", (1, 24))
    return accelerator


def load(path, spelling, **shapes):
    """Load a whole model, as a new process would."""
    network = OnnxNetwork(ModelFile(path), shapes)
    part = network.part(network.flow.steps)
    network.trace([part])
    Engines().load(network, part, parse_devices({"gpu": spelling})[0])


@pytest.mark.parametrize(
    ("spelling", "options"),
    [
        ("tensorrt:1, FP16,int8", {"device_id": "1", "trt_fp16_enable": "True", "trt_int8_enable": "True"}),
        ("cuda,cudnn_conv_algo_search=HEURISTIC", {"cudnn_conv_algo_search": "HEURISTIC"}),
        ("qnn,backend_path=/Lib/libQnnHtp.so", {"backend_path": "/Lib/libQnnHtp.so"}),
        ("openvino:npu", {"device_type": "NPU"}),
        (
            'openvino:GPU.1,load_config={"GPU": {"A": "1", "B": "2"}},fp16',
            {"device_type": "GPU.1", "load_config": '{"GPU": {"A": "1", "B": "2"}}', "precision": "FP16"},
        ),
    ],
)
def test_options_reach_the_provider_and_survive_being_stored(spelling, options):
    device = parse_device("x", spelling)
    assert device.provider[1] == options
    assert parse_device("x", device.spelling) == device


@pytest.mark.parametrize(
    ("board", "message"),
    [
        (["tensorrt:0,fp61"], 'no option "fp61"; it takes fp16, bf16, int8, KEY=VALUE'),
        (["cuda:0,fp16"], 'cuda has no option "fp16"'),
        (["cpu:0,fp16"], "cpu takes no option"),
        (["tensorrt:0,fp16,trt_fp16_enable=False"], "is set twice"),
        (["tensorrt:0,trt_dla_enable=True"], "moves a DLA's work"),
        (["tensorrt:0,trt_engine_cache_path=here"], "XDG_CACHE_HOME"),
        (["cuda:0,device_id=1"], "after the colon"),
        (["cuda:0,enable_cuda_graph=1"], "buffers of its first job"),
        (["openvino:AUTO"], "not one OpenVINO device"),
        (["openvino:HETERO:NPU,KEY=1"], "not one OpenVINO device"),
        (["openvino,num_of_threads=4"], "must keep to one core"),
        (["tensorrt:0,fp16", "cuda:0"], "share one accelerator"),
        (["openvino:GPU", "openvino:GPU.0,fp16"], "share one accelerator"),
        (["cpu", "openvino:0"], "no core is left"),
    ],
)
def test_options_that_would_give_false_times_are_refused(board, message):
    with pytest.raises(layerplan.InputError, match=message):
        parse_devices(dict(zip("ab", board, strict=False)))


def test_an_npu_needs_no_core_of_its_own():
    assert [device.computes_on_host for device in parse_devices({"a": "cpu", "b": "openvino:NPU"})] == [True, False]


def test_an_openvino_that_leaves_its_core_is_refused_only_on_the_cpu(monkeypatch):
    monkeypatch.setattr(devices, "VERSION", (1, 23))
    assert parse_device("x", "openvino:NPU").device_type == "NPU"
    with pytest.raises(layerplan.InputError, match="moves its thread"):
        parse_device("x", "openvino")


def test_a_precision_in_the_environment_is_not_silently_lost(monkeypatch):
    monkeypatch.setenv("ORT_TENSORRT_FP16_ENABLE", "1")
    with pytest.raises(layerplan.InputError, match="write tensorrt:0,fp16"):
        parse_device("gpu", "tensorrt:0")


@pytest.mark.parametrize(("argument", "name"), [("gpu=cuda:0,use_tf32=0", "gpu"), ("cuda:0,use_tf32=0", "cuda0")])
def test_the_command_records_the_options_and_a_run_uses_them(files, accelerator, tmp_path, argument, name):
    running.profile([f"{files['branching']}@10"], [argument], blocks=1, runs=1, output=tmp_path / "w.json")
    assert json.loads((tmp_path / "w.json").read_text())["machine"]["devices"] == {name: "cuda:0,use_tf32=0"}
    accelerator.options.clear()
    layerplan.Executor(layerplan.load(tmp_path / "w.json"), policy="priority")
    assert accelerator.options[-1] == {"use_tf32": "0"}


def test_an_engine_is_built_again_only_if_it_would_differ(tmp_path, accelerator, monkeypatch):
    path = models.branching(tmp_path / "m.onnx", seed=1)
    table = tmp_path / "table"
    table.write_text("scales")
    monkeypatch.chdir(tmp_path)
    calibrated = "tensorrt:0,int8,trt_int8_calibration_table_name=table"

    def builds(spelling, model=path, **shapes):
        before = accelerator.builds
        load(model, spelling, **shapes)
        return accelerator.builds - before

    assert [builds("tensorrt:0"), builds("tensorrt:0"), builds("tensorrt:0,fp16"), builds(calibrated)] == [1, 0, 1, 1]
    assert accelerator.options[-1]["trt_int8_calibration_table_name"] == str(table)
    table.write_text("other scales")
    assert builds(calibrated) == 1
    models.branching(path, seed=2)
    assert builds("tensorrt:0") == 1
    free = models.transformer(tmp_path / "free.onnx")
    assert [builds("tensorrt:0", free, tokens=(1, n), mask=(1, n)) for n in (4, 6, 4)] == [1, 1, 0]
    assert len({options["trt_timing_cache_path"] for options in accelerator.options if options}) == 1

    monkeypatch.setattr(tensorrt_cache, "_tensorrt_libraries", lambda: [("libnvinfer.so.10.7.0", 1)])
    assert builds("tensorrt:0") == 1
    assert len({options["trt_timing_cache_path"] for options in accelerator.options if options}) == 2


def test_a_damaged_engine_is_built_again(files, accelerator, tmp_path):
    load(files["branching"], "tensorrt:0")
    (engine,) = tmp_path.rglob("*.engine")
    engine.write_text("who")
    load(files["branching"], "tensorrt:0")
    assert (accelerator.builds, engine.read_text()) == (2, "whole")


def test_engines_load_without_a_folder_to_keep_them_in(files, accelerator, tmp_path, capsys):
    (tmp_path / "cache").write_text("a file")
    load(files["branching"], "tensorrt:0,fp16")
    assert accelerator.options[-1] == {"trt_fp16_enable": "True"}
    assert "cannot keep TensorRT's engines" in capsys.readouterr().err


@pytest.mark.skipif(onnx_runtime.VERSION < (1, 21), reason="this ONNX Runtime has no preload_dlls")
def test_cudas_libraries_are_loaded_once_and_only_for_a_gpu(files, monkeypatch, capsys):
    monkeypatch.setattr(devices.ort, "preload_dlls", lambda: print("preloading"))
    onnx_runtime._load_cuda_libraries.cache_clear()
    load(files["branching"], "cpu")
    assert capsys.readouterr() == ("", "")
    load(files["branching"], "cuda:0")
    load(files["branching"], "tensorrt:0")
    assert capsys.readouterr() == ("", "preloading\n")


@pytest.mark.parametrize("kinds", [("nvtensorrtrtx", "cuda"), ("migraphx", "rocm")])
def test_two_providers_for_one_gpu_share_it(monkeypatch, kinds):
    for kind in kinds:  # not every version of ONNX Runtime knows them
        monkeypatch.setitem(devices.PROVIDERS, kind, "CUDAExecutionProvider")
    assert len(parse_devices({"a": f"{kinds[0]}:0", "b": f"{kinds[1]}:1"})) == 2
    with pytest.raises(layerplan.InputError, match="share one accelerator"):
        parse_devices({"a": f"{kinds[0]}:1", "b": f"{kinds[1]}:1"})
