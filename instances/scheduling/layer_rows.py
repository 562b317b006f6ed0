"""The layers of a workload's tasks as rows of numbers, with times still in the workload's unit."""

import itertools

from layerplan.core import limits
from layerplan.core.errors import InputError
from layerplan.instances.scheduling.arrays import CONTINUES, OPENS, PLAIN
from layerplan.instances.scheduling.problem import Layer, Task, Workload


def require_few_waits(count: int) -> None:
    """Refuse a workload whose `count` of precedence edges is over the limit."""
    if count > limits.WAITS:
        limit = f"more than {limits.WAITS:,} pairs of layers wait for each other, which is the limit"
        raise InputError(f"{limit}; join wide branches in one layer that takes no time")


class LayerRows:
    """One row for each layer of the tasks, with its precedence edges and its options (the devices that can run it).

    The lists are flat: `options` and `predecessors` say how many entries of the other lists each row owns.
    """

    def __init__(self, workload: Workload, tasks: list[Task], with_power: bool) -> None:
        self._device_index = {name: index for index, name in enumerate(workload.device_names())}
        self._segmented = {device.name for device in workload.segmented_devices()}
        # By layer.
        self.options: list[int] = []
        self.predecessors: list[int] = []
        # By edge.
        self.back: list[int] = []
        """How many rows above its layer the predecessor is."""
        self.leader: list[int] = []
        """The task that the predecessor belongs to."""
        # By option.
        self.device: list[int] = []
        self.role: list[int] = []
        self.duration: list[float] = []
        self.watts: list[float] = []
        """The watts that each option draws while it runs. It is empty unless `with_power`."""
        self.transfer: list[float] = []
        self.transfer_row: list[int] = []
        self.transfer_table = [0.0] * len(self._device_index)
        last_layers: dict[str, list[tuple[int, int]]] = {}
        for index, task in enumerate(tasks):
            inputs = [edge for name in dict.fromkeys(task.after) for edge in last_layers.get(name, [])]
            last_layers[task.name] = [(row, index) for row in self._add_task(task, index, sorted(inputs))]
        if with_power:
            self._add_watts(workload, tasks)

    def _add_watts(self, workload: Workload, tasks: list[Task]) -> None:
        names = workload.device_names()
        watts = workload.device_power()
        layers = (layer for task in tasks for layer in task.layers)
        devices = (names[device] for device in self.device)
        for layer, count in zip(layers, self.options, strict=True):
            self.watts += [layer.power.get(name, watts.get(name, 0.0)) for name in itertools.islice(devices, count)]

    def _add_task(self, task: Task, index: int, inputs: list[tuple[int, int]]) -> list[int]:
        """Add a task's rows, and return those that none of its layers waits for.

        `inputs` are the last rows of the tasks that it is after, each with its task's index.
        """
        first = len(self.options)
        row_of = {layer.name: row for row, layer in enumerate(task.layers, first)}
        awaited = set()
        roots = sum(layer.after == [] for layer in task.layers) if inputs else 0
        require_few_waits(len(self.back) + roots * len(inputs))
        for row, layer in enumerate(task.layers, first):
            above = [row - 1] if row > first else []
            before = above if layer.after is None else sorted({row_of[name] for name in layer.after})
            awaited.update(before)
            edges = [(other, index) for other in before] or inputs
            self.predecessors.append(len(edges))
            for other, owner in edges:
                self.back.append(row - other)
                self.leader.append(owner)
            self._add_options(layer, task.layers[row - first - 1] if above else None, pays_transfer=bool(before))
        return [row for row in row_of.values() if row not in awaited]

    def _add_options(self, layer: Layer, above: Layer | None, pays_transfer: bool) -> None:
        count = len(self.device)
        for name, time in layer.time.items():
            delay = layer.transfer.get(name, 0.0) if pays_transfer else 0.0
            row = 0
            if isinstance(delay, dict):
                row = len(self.transfer_table) // len(self._device_index)
                self.transfer_table += [delay.get(source, 0.0) for source in self._device_index]
                delay = 0.0
            for role in self._roles(name, above) if name in self._segmented else (PLAIN,):
                self.device.append(self._device_index[name])
                self.role.append(role)
                self.duration.append(time)
                self.transfer.append(delay)
                self.transfer_row.append(row)
        self.options.append(len(self.device) - count)

    @staticmethod
    def _roles(device: str, above: Layer | None) -> tuple[int, ...]:
        """Whether a layer can open a segment on this device, continue that of the layer above, or both."""
        if above is None or device not in above.time:
            return (OPENS,)
        return (OPENS, CONTINUES) if len(above.time) > 1 else (CONTINUES,)
