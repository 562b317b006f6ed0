"""The optimum of a tiny workload in whole numbers, by trying every device and start on an unrolled timeline."""

import math


def transfer(layer, source, device):
    delay = 0 if source == device else layer.get("transfer", {}).get(device, 0)
    return delay.get(source, 0) if isinstance(delay, dict) else delay


def brute_force(document):
    """The least objective, or None if there is no schedule."""
    tasks = document["tasks"]
    cycle = math.lcm(*(task["period"] for task in tasks))
    best = math.inf

    def place(number, index, slots, busy, cost):
        nonlocal best
        if number == len(tasks):
            best = min(best, cost)
            return
        task = tasks[number]
        release, layers = task.get("release", 0), task["layers"]
        so_far = cost + task.get("weight", 1) * (max((end for _, end in slots.values()), default=release) - release)
        if so_far >= best:
            return
        if index == len(layers):
            place(number + 1, 0, {}, busy, so_far)
            return
        layer = layers[index]
        inputs = [slots[name] for name in layer.get("after", [layers[index - 1]["name"]] if index else [])]
        for device, time in layer["time"].items():
            ready = max([release] + [end + transfer(layer, source, device) for source, end in inputs])
            for start in range(ready, release + task.get("deadline", task["period"]) - time + 1):
                jobs = range(start, start + cycle, task["period"])
                cells = [(device, (job + tick) % cycle) for job in jobs for tick in range(time)]
                if len(set(cells)) == len(cells) and busy.isdisjoint(cells):
                    place(number, index + 1, slots | {layer["name"]: (device, start + time)}, busy.union(cells), cost)

    place(0, 0, {}, frozenset(), 0)
    return None if best == math.inf else best
