"""An engine is part of a model, loaded on a device and ready to run."""

from functools import partial
from pathlib import Path
from typing import Any

from layerplan.core.errors import quoted
from layerplan.core.files.documents import naming
from layerplan.runtime.devices import RuntimeDevice
from layerplan.runtime.models.file import Tensors
from layerplan.runtime.models.network import OnnxNetwork, Part
from layerplan.runtime.onnx_runtime import FATAL_ONLY, Provider, open_session, ort, refusing
from layerplan.runtime.tensorrt_cache import load_cached

WARM_UP_RUNS = 2
"""How many times a new engine is run before use. The first run plans the memory, and the second allocates it."""


class Engine:
    """An inference session for part of a model, whose inputs and outputs are in the host's memory."""

    def __init__(self, session: Any, part: Part, options: Any) -> None:
        self.session = session
        self.inputs = part.inputs
        self.outputs = list(part.outputs)
        self._options = options

    def run(self, tensors: Tensors) -> None:
        """Run the part on its inputs in `tensors`, and add its outputs there."""
        values = self.session.run(self.outputs, {name: on_host(tensors[name]) for name in self.inputs}, self._options)
        tensors.update(zip(self.outputs, values, strict=True))


class ResidentEngine(Engine):
    """An engine that leaves its outputs in the accelerator's memory, except for those of the whole model."""

    def __init__(self, session: Any, part: Part, options: Any, memory: tuple[str, int], final: set[str]) -> None:
        super().__init__(session, part, options)
        self._memory = memory
        self._final = final
        """The names of the whole model's outputs."""

    def run(self, tensors: Tensors) -> None:
        """Run the part through I/O binding, so that inputs on the accelerator are not copied.

        The run waits for its own stream. `synchronize_outputs` would wait for every other session on the GPU too.
        """
        binding = self.session.io_binding()
        for name in self.inputs:
            bind = binding.bind_ortvalue_input if isinstance(tensors[name], ort.OrtValue) else binding.bind_cpu_input
            bind(name, tensors[name])
        for name in self.outputs:
            binding.bind_output(name, *(("cpu", 0) if name in self._final else self._memory))
        self.session.run_with_iobinding(binding, self._options)
        for name, value in zip(self.outputs, binding.get_outputs(), strict=True):
            tensors[name] = value.numpy() if name in self._final else value


def on_host(value: Any) -> Any:
    """Return a tensor as a NumPy array, copying it from an accelerator's memory if it is there."""
    return value.numpy() if type(value) is ort.OrtValue else value


def probe_model() -> bytes:
    """Return a model that takes next to no time: two operators, which make `y` of `x` and `z` of `y`."""
    from onnx import TensorProto, helper

    ends = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 4, 4, 4]) for name in "xz"]
    nodes = [helper.make_node("Relu", ["x"], ["y"]), helper.make_node("Relu", ["y"], ["z"])]
    graph = helper.make_graph(nodes, "probe", ends[:1], ends[1:])
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 14)])
    return bytes(model.SerializeToString())


def require_working(devices: list[RuntimeDevice]) -> list[RuntimeDevice]:
    """Refuse a device whose provider does not start, and return the devices.

    A provider that is installed may still lack its driver, and ONNX Runtime would then take the CPU.
    """
    for device in devices:
        with naming(f"device {quoted(device.name)}"):
            # On the device's cores, since a provider may keep the threads that its first session starts.
            device.call(partial(open_session, probe_model(), Path(), device.provider, cpu_may_help=True))
    return devices


class Engines:
    """A cache of engines, which loads and warms each one once."""

    def __init__(self) -> None:
        self._loaded: dict[object, Engine] = {}
        self._options = ort.RunOptions()
        self._options.log_severity_level = FATAL_ONLY

    def load(self, network: OnnxNetwork, part: Part, device: RuntimeDevice, cpu_may_help: bool = False) -> Engine:
        """Return the engine for a part of a network on a device. `cpu_may_help` allows fallback to the CPU."""
        # A session without threads of its own computes on its caller's core, so single cores can share one.
        key = network, part, None if device.is_cpu and device.threads == 1 else device, cpu_may_help
        if key not in self._loaded:
            with naming(f"{network.file.path}, on device {quoted(device.name)}"):
                self._loaded[key] = device.call(lambda: self._open(network, part, device, cpu_may_help))
        return self._loaded[key]

    def abort(self) -> None:
        """Make every run, now and later, raise before its next operator."""
        self._options.terminate = True

    def _open(self, network: OnnxNetwork, part: Part, device: RuntimeDevice, cpu_may_help: bool) -> Engine:
        model = network.extract(part).SerializeToString()

        def load(provider: Provider) -> Engine:
            folder = network.file.weights_folder
            session = open_session(model, folder, provider, device.threads, cpu_may_help=cpu_may_help)
            if device.memory:
                engine: Engine = ResidentEngine(session, part, self._options, device.memory, set(network.file.outputs))
            else:
                engine = Engine(session, part, self._options)
            with refusing("run it at this input shape"):
                for _ in range(WARM_UP_RUNS):
                    engine.run(dict(network.values))
            return engine

        if device.kind == "tensorrt":
            return load_cached(load, device.provider, model, network.file.sha256)
        return load(device.provider)
