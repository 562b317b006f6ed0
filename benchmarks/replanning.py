"""Measure how quickly `start_from` answers after an edit, and how many tasks it moves against a fresh solve."""

import copy
import random
import statistics

from protocol import SEED, generated, run_sections, show, timed

import layerplan
from layerplan.instances.scheduling.compiled import compile_workload
from layerplan.instances.scheduling.former import FormerSchedule
from layerplan.instances.scheduling.former_arrays import compile_former

WORKLOADS = 5
FRESH_SECONDS = 1.0
LOAD = 0.5
"""Low enough that most workloads still fit after they lose one of their devices."""


def slower_model(document, rng):
    factor = rng.uniform(1.05, 1.3)
    for layer in rng.choice(document["tasks"])["layers"]:
        layer["time"] = {device: time * factor for device, time in layer["time"].items()}


def new_task(document, rng):
    document["tasks"].append(copy.deepcopy(rng.choice(document["tasks"])) | {"name": "new"})


def removed_task(document, rng):
    document["tasks"].remove(rng.choice(document["tasks"]))


def lost_device(document, rng):
    """Take a device, other than the first, from every layer that has another."""
    lost = rng.choice(layerplan.Workload.model_validate(document).device_names()[1:])
    for task in document["tasks"]:
        for layer in task["layers"]:
            layer["time"] = {device: time for device, time in layer["time"].items() if device != lost} or layer["time"]
            layer["transfer"] = {device: time for device, time in layer["transfer"].items() if device in layer["time"]}


EDITS = slower_model, new_task, removed_task, lost_device


def after_edit(problem, old, edit, rng):
    """The seconds of re-planning, then the tasks that must move, that it moves and that a fresh solve moves."""
    document = problem.model_dump(mode="json", exclude_none=True)
    edit(document, rng)
    changed = layerplan.Workload.model_validate(document)
    fresh = layerplan.solve(changed, "grasp", time_limit=FRESH_SECONDS)
    result, seconds = timed(layerplan.solve, changed, start_from=old)
    if result.tasks is None or fresh.tasks is None:
        return None
    former = FormerSchedule(changed, old)
    must_move = compile_former(compile_workload(changed), former)[2]
    return seconds, must_move, len(result.moved), len(former.moved(fresh.tasks)), result.objective / fresh.objective


def summary(name, runs):
    answered = [run for run in runs if run]
    seconds, must_move, moved, fresh, objective = zip(*answered, strict=True)
    times = [f"{1000 * figure:.0f}" for figure in (statistics.median(seconds), max(seconds))]
    beyond = [sum(counts) - sum(must_move) for counts in (moved, fresh)]
    worse = f"{statistics.mean(objective) - 1:.1%}"
    return [name, f"{len(answered)} of {len(runs)}", *times, sum(must_move), *beyond, worse]


def edits(options):
    """Re-plan after each kind of edit. Edits for which either solve finds no schedule are left out."""
    rng = random.Random(SEED)
    runs = {edit: [] for edit in EDITS}
    for problem in generated(WORKLOADS, tasks=options.tasks, layers=20, devices=4, load=LOAD).values():
        old = layerplan.solve(problem, time_limit=FRESH_SECONDS)
        for edit in EDITS * (options.edits // WORKLOADS // len(EDITS)):
            runs[edit].append(after_edit(problem, old, edit, rng))
    rows = [summary(edit.__name__.replace("_", " "), own) for edit, own in runs.items()]
    rows.append(summary("all", [run for own in runs.values() for run in own]))
    moves = ["must move", "further tasks moved", "by a fresh solve", "objective above the fresh one"]
    show(f"Re-planning {20 * options.tasks} layers", ["edit", "scheduled", "median (ms)", "most (ms)", *moves], rows)


def add_options(parser):
    parser.add_argument("--tasks", type=int, default=10, help="Tasks of 20 layers in each workload.")
    parser.add_argument("--edits", type=int, default=100, help="Edits in all, as a multiple of 20.")


if __name__ == "__main__":
    run_sections(__doc__, {"edits": edits}, add_options)
