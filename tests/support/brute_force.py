"""The optimum of a tiny workload in whole numbers, by trying every phase, device and start on an unrolled timeline.

Leaders must come before their followers, and a sporadic task must state its period. Pools must be written out.
"""

import itertools
import math


def transfer(layer, source, device):
    """The delay before the layer can start on `device` with an input from the device `source`."""
    delay = 0 if source == device else layer.get("transfer", {}).get(device, 0)
    return delay.get(source, 0) if isinstance(delay, dict) else delay


def releases(tasks):
    """Every combination of the releases that are free."""
    free = [task for task in tasks if task.get("release") == "auto" or ("min_gap" in task and not task.get("after"))]
    for phases in itertools.product(*(range(task["period"]) for task in free)):
        release = {task["name"]: phase for task, phase in zip(free, phases, strict=True)}
        for task in tasks:
            inherited = min((release[name] for name in task.get("after", [])), default=0)
            release.setdefault(task["name"], task.get("release", inherited))
        yield release


def least_rest(task):
    """For each layer, the least time from its start to the job's end: its longest path at the shortest times."""
    names = [layer["name"] for layer in task["layers"]]
    behind = dict.fromkeys(names, 0)
    rest = {}
    for index, layer in reversed(list(enumerate(task["layers"]))):
        rest[layer["name"]] = min(layer["time"].values()) + behind[layer["name"]]
        for other in layer.get("after", names[:index][-1:]):
            behind[other] = max(behind[other], rest[layer["name"]])
    return rest


def latency(path, tasks, span, release, cycle):
    """A chain's age and reaction. `span(name, n)` is the start and the end of a task's job n, for any whole n."""
    period = {task["name"]: task["period"] for task in tasks}
    after = {task["name"]: task.get("after", []) for task in tasks}
    ages, reactions = [], []
    for output in range(cycle // period[path[-1]]):
        job = output
        for reader, producer in itertools.pairwise(reversed(path)):
            if producer not in after[reader]:
                start = span(reader, job)[0]
                job = start // period[producer]
                while span(producer, job)[1] > start:
                    job -= 1
        origin = release[path[0]] + job * period[path[0]]
        ages.append(span(path[-1], output)[1] - origin)
        reactions.append(span(path[-1], output + 1)[1] - origin)
    return max(ages), max(reactions)


def parts(document):
    """The workloads of one or two of a larger one's tasks. If any has no schedule, the whole has none."""
    tasks = [task | {"weight": 0} for task in document["tasks"]]
    for size in range(1, min(3, len(tasks))):
        for some in itertools.combinations(tasks, size):
            names = {task["name"] for task in some}
            if all(names.issuperset(task.get("after", [])) for task in some):
                yield document | {"tasks": list(some), "chains": []}


def brute_force(document, objective="response", per_job=False, pinned=None):
    """The least objective, or None if there is no schedule. `pinned` maps a (task, job, layer) to a (device, start)."""
    tasks = document["tasks"]
    best = math.inf
    keys = {device["name"]: device for device in document["devices"] if isinstance(device, dict)}
    occupies = {name: device.get("occupies", []) for name, device in keys.items()}
    engines = {name: device for name, device in keys.items() if device.keys() & {"max_segments", "segment_overhead"}}
    for name, others in occupies.items():
        if overheads := [engines[other].get("segment_overhead", 0) for other in others if other in engines]:
            engines[name] = {"segment_overhead": max(overheads)} | keys[name]
    cycle = math.lcm(*(task["period"] for task in tasks))
    count = {task["name"]: cycle // task["period"] if per_job else 1 for task in tasks}
    steps = [
        (task, job, index)
        for task in tasks
        for job in range(count[task["name"]])
        for index in range(len(task["layers"]))
    ]
    slots = {}
    rest = {task["name"]: least_rest(task) for task in tasks}

    def ends(name, job):
        return [end for (task, number, _), (_, _, end) in slots.items() if (task, number) == (name, job)]

    def least_end(task, job, release):
        """When a job ends at the earliest, however its remaining layers are placed."""
        name = task["name"]
        end = release[name] + job * task["period"] + max(rest[name].values())
        for layer in task["layers"]:
            if slot := slots.get((name, job, layer["name"])):
                end = max(end, slot[2] + rest[name][layer["name"]] - min(layer["time"].values()))
        return end

    def span(name, number):
        laps, job = divmod(number, count[name])
        shift = laps * count[name] * next(task["period"] for task in tasks if task["name"] == name)
        own = [slot for (task, each, _), slot in slots.items() if (task, each) == (name, job)]
        return min(slot[1] for slot in own) + shift, max(slot[2] for slot in own) + shift

    def chain_cost(release):
        """What the chains add to the objective of a whole schedule, or infinity if one is past a limit."""
        total = 0
        for chain in document.get("chains", []):
            age, reaction = latency(chain["path"], tasks, span, release, cycle)
            if age > chain.get("max_age", age) or reaction > chain.get("max_reaction", reaction):
                return math.inf
            total += chain.get("weight", 0) * age * (objective == "response")
        return total

    def power():
        total = document.get("idle_power", 0) + sum(task.get("uses", {}).get("power", 0) for task in tasks)
        for task, job, index in steps[: len(slots)]:
            layer = task["layers"][index]
            device, start, end = slots[task["name"], job, layer["name"]]
            watts = layer.get("power", {}).get(device, keys.get(device, {}).get("power", 0))
            total += watts * (end - start) / (task["period"] * count[task["name"]])
        return total

    def cost(release):
        """The objective without the chains, or a lower bound on it while some layers are not placed."""
        if "power" in document.get("capacity", {}) and power() > document["capacity"]["power"] + 1e-9:
            return math.inf
        if objective == "power":
            return power()
        if objective == "makespan":
            return max(least_end(task, job, release) for task in tasks for job in range(count[task["name"]]))
        total = 0
        for task in tasks:
            name = task["name"]
            wait = task["period"] if "min_gap" in task else 0
            for job in range(count[name]):
                arrival = release[name] + job * task["period"]
                total += task.get("weight", 1) * (wait + least_end(task, job, release) - arrival) / count[name]
        return total

    def routes(position):
        """The task's name and the layers' devices, for each job that starts before this step."""
        jobs = [(task, job) for task, job, index in steps[:position] if index == 0]
        return [
            (task["name"], [slots[task["name"], job, layer["name"]][0] for layer in task["layers"]])
            for task, job in jobs
        ]

    def within_caps(routes):
        """Whether these routes need no more segments than each engine holds."""
        for device, engine in engines.items():
            loaded = set()
            for name, on in routes:
                groups = itertools.groupby(range(len(on)), on.__getitem__)
                loaded |= {
                    (where, name, *members) for where, members in groups if device in (where, *occupies.get(where, []))
                }
            if len(loaded) > engine.get("max_segments", math.inf):
                return False
        return True

    def launches(task, job, layers):
        """By name, for the job's first layers: the first layer, device, start and end of its segment, or its own."""
        found = {}
        placed = [(layer["name"], *slots[task["name"], job, layer["name"]]) for layer in task["layers"][:layers]]
        for device, group in itertools.groupby(placed, lambda slot: slot[1]):
            members = list(group)
            for member in members:
                first, last = (members[0], members[-1]) if device in engines else (member, member)
                found[member[0]] = first[0], device, first[2], last[3]
        return found

    def in_order(task, job, layers):
        """Whether the job's first layers start after their inputs arrive, and keep their order with other jobs."""
        own = launches(task, job, layers)
        for index, layer in enumerate(task["layers"][:layers]):
            first_layer, device, start, _ = own[layer["name"]]
            for other in layer.get("after", [task["layers"][index - 1]["name"]] if index else []):
                if own[other][0] != first_layer and start < own[other][3] + transfer(layer, own[other][1], device):
                    return False
        if not job:
            return True
        before, first = (launches(task, number, len(task["layers"])) for number in (job - 1, 0))
        return all(
            before[name][3] <= start and end <= first[name][2] + cycle for name, (_, _, start, end) in own.items()
        )

    def place(position, busy, release):
        nonlocal best
        is_between_jobs = position == len(steps) or steps[position][2] == 0
        if is_between_jobs and not within_caps(routes(position)):
            return
        if position == len(steps):
            best = min(best, cost(release) + chain_cost(release))
            return
        task, job, index = steps[position]
        name = task["name"]
        layer = task["layers"][index]
        period = task["period"]
        above = [task["layers"][index - 1]["name"]] if index else []
        arrival = release[name] + job * period
        due = arrival + task.get("deadline", task.get("min_gap", period)) - (period if "min_gap" in task else 0)
        not_before = [arrival, *(end for leader in task.get("after", []) for end in ends(leader, job))]
        behind = rest[name][layer["name"]] - min(layer["time"].values())
        for device, time in layer["time"].items():
            continues = device in engines and above and slots[name, job, above[0]][0] == device
            time += 0 if continues else engines.get(device, {}).get("segment_overhead", 0)
            for start in range(max(not_before), due - behind - time + 1):
                if continues and start != slots[name, job, above[0]][2]:
                    continue
                if pinned and pinned.get((name, job, layer["name"]), (device, start)) != (device, start):
                    continue
                repeats = range(start, start + cycle, period * count[name])
                held = occupies.get(device) or [device]
                cells = [(one, (first + tick) % cycle) for one in held for first in repeats for tick in range(time)]
                slots[name, job, layer["name"]] = device, start, start + time
                if cost(release) >= best - 1e-9:  # a later start costs no less
                    del slots[name, job, layer["name"]]
                    break
                if len(set(cells)) == len(cells) and busy.isdisjoint(cells) and in_order(task, job, index + 1):
                    place(position + 1, busy.union(cells), release)
                del slots[name, job, layer["name"]]

    possible = [
        [(task["name"], on) for on in itertools.product(*(layer["time"] for layer in task["layers"]))] for task in tasks
    ]
    if not any(map(within_caps, itertools.product(*possible))):
        return None
    if not per_job and any(brute_force(part) is None for part in parts(document)):
        return None
    for release in releases(tasks):
        place(0, frozenset(), release)
    return None if best == math.inf else best
