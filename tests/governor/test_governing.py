"""The governor in a run, on boards with accelerators."""

import threading
from functools import partial
from itertools import count
from types import SimpleNamespace

import pytest

from layerplan import InputError, Sensors
from layerplan.instances.planning.result import Level

psutil = pytest.importorskip("psutil")
pytest.importorskip("onnxruntime")
devices = pytest.importorskip("layerplan.runtime.devices")
governing = pytest.importorskip("layerplan.runtime.execution.governing")


def governed(kind, used):
    """A governor for a board with a CPU and an accelerator, on a ladder whose one layer runs on the device `used`."""
    task = {"name": "camera", "layers": [{"name": "all", "device": used, "start": 0}]}
    ladder = [Level(choice={}, tasks=[task], score=share, footprint=(share, 0, 0)) for share in (0.1, 0.5)]
    board = [devices.RuntimeDevice("cpu", "cpu", ()), devices.RuntimeDevice("accelerator", kind, ())]
    return governing.Governing(ladder, board, None, cycle=0.001)


@pytest.mark.parametrize("kind", ["dla", "openvino", "qnn"])
def test_an_accelerator_whose_load_cannot_be_read_is_refused_if_it_is_used(kind):
    governed(kind, used="cpu")
    with pytest.raises(InputError, match=f'cannot measure the load of device "accelerator" .{kind}:0.; give --level'):
        governed(kind, used="accelerator")


@pytest.mark.parametrize("kind", ["cuda", "tensorrt"])
def test_a_full_gpu_brings_a_step_down(kind, tmp_path, monkeypatch):
    load = tmp_path / "sys/devices/gpu.0/load"
    load.parent.mkdir(parents=True)
    load.write_text("100")
    monkeypatch.setattr(governing, "SAMPLE_SECONDS", 0)
    monkeypatch.setattr(governing, "Sensors", partial(Sensors, root=tmp_path, clock=count().__next__))
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=8, available=6))
    levels, stopped = [], threading.Event()

    def switch_to(level, _reason):
        levels.append(level)
        load.write_text("999")
        if level == 0:
            stopped.set()

    governed(kind, used="accelerator").start(SimpleNamespace(now=count().__next__), switch_to, stopped)
    stopped.wait(30)
    stopped.set()
    assert levels == [1, 0]
