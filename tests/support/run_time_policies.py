"""A slow and plain simulator of the run-time policies, for workloads in which each layer has one device.

It imports nothing of layerplan, keeps every job, and looks at all of them at every instant. It drops no job.
"""

import itertools
import math
import random
from dataclasses import dataclass, field

from support.workloads import document, task

HARDWARE = {"a": {"a"}, "b": {"b"}, "c": {"c"}, "ab": {"a", "b"}}


def random_workload(seed):
    """A workload with branches, followers, a chain and shared hardware. Its times are such that no two jobs tie."""
    rng = random.Random(seed)

    def layer(index):
        device = rng.choice(list(HARDWARE))
        made = {"time": {device: rng.uniform(0.2, 1.5)}, "transfer": {device: rng.uniform(0.1, 0.5)}}
        return made | {"after": [f"l{other}" for other in range(index) if other == index - 1 or rng.random() < 0.3]}

    tasks = []
    for number in range(4):
        keys = {"release": rng.uniform(0, 3), "reads": [f"t{number - 1}"] if number else []}
        period = rng.choice([10, 20, 40])
        if number and rng.random() < 0.3:
            period = tasks[-1]["period"]
            keys["after"] = keys["reads"]
        layers = list(map(layer, range(rng.randint(1, 4))))
        if len(layers) > 2 and rng.random() < 0.5:
            layers[2]["after"] = ["l0"]
        tasks.append(task(f"t{number}", period, *layers, deadline=rng.uniform(30, 60), **keys))
    chains = [{"name": "all", "path": [each["name"] for each in tasks]}]
    return document(*tasks, devices=["a", "b", "c", {"name": "ab", "occupies": ["a", "b"]}], chains=chains)


@dataclass
class Job:
    task: dict
    number: int
    release: float
    starts: dict = field(default_factory=dict)
    ends: dict = field(default_factory=dict)

    @property
    def end(self):
        return max(self.ends.values()) if len(self.ends) == len(self.task["layers"]) else math.inf


def device_of(layer):
    return next(iter(layer["time"]))


def simulate(workload, policy, until):
    """Return the worst response of each task, and then the worst age of the chain, up to the time `until`."""
    jobs = {
        (each["name"], number): Job(each, number, each["release"] + number * each["period"])
        for each in workload["tasks"]
        for number in range(until // each["period"])
    }
    free_at = dict.fromkeys("abc", 0.0)
    now = 0.0
    while now <= until:
        waiting = [entry for job in jobs.values() for entry in waiting_layers(job, jobs, policy)]
        claimed = set()
        for _, ready, position, job in sorted(waiting, key=lambda entry: entry[:3]):
            layer = job.task["layers"][position]
            needs = HARDWARE[device_of(layer)]
            if ready > now:
                continue
            if not needs & claimed and all(free_at[piece] <= now for piece in needs):
                job.starts[layer["name"]] = now
                job.ends[layer["name"]] = now + layer["time"][device_of(layer)]
                free_at |= dict.fromkeys(needs, job.ends[layer["name"]])
            claimed |= needs
        now = min(
            (time for time in [*free_at.values(), *(entry[1] for entry in waiting)] if time > now), default=math.inf
        )

    ended = [job for job in jobs.values() if job.end <= until]
    responses = [max(job.end - job.release for job in ended if job.task is each) for each in workload["tasks"]]
    return [*responses, max(ages(workload["chains"][0]["path"], ended))]


def waiting_layers(job, jobs, policy):
    """Each layer whose predecessors have started: its rank, when it is ready, its position, and the job."""
    layers = {layer["name"]: layer for layer in job.task["layers"]}
    opens = max([job.release, *(jobs[leader, job.number].end for leader in job.task.get("after", []))])
    for position, (name, layer) in enumerate(layers.items()):
        if name in job.starts or not all(other in job.ends for other in layer["after"]):
            continue
        device = device_of(layer)
        inputs = [
            (job.ends[other] + (0 if device_of(layers[other]) == device else layer["transfer"][device]), other)
            for other in layer["after"]
        ]
        ready, last = max(inputs, default=(opens, None))
        goes_on = last is not None and device_of(layers[last]) == device
        deadline = job.task["deadline"]
        rank = {"edf": job.release + deadline, "priority": deadline, "fifo": -1 if goes_on else job.release}[policy]
        yield rank, ready, position, job


def ages(path, ended):
    """The age of each output of the chain, found by following its data back."""
    for output in (job for job in ended if job.task["name"] == path[-1]):
        job = output
        for _, producer in itertools.pairwise(reversed(path)):
            usable = [each for each in ended if each.task["name"] == producer and each.end <= min(job.starts.values())]
            if "after" in job.task:
                usable = [each for each in usable if each.number == job.number]
            job = max(usable, key=lambda each: each.number, default=None)
            if job is None:
                break
        else:
            yield output.end - job.release
