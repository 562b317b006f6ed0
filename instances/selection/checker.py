"""The checker of a choice of variants. It reads the selection as the user wrote it, and nothing that solvers use.

A choice names one variant for each task. Its objective is the sum of the weighted scores or, under `fair`, the least
*share*: a task's score as a fraction of its best variant's.
"""

import math
import sys
from collections import defaultdict
from collections.abc import Iterator

from layerplan.core.errors import quoted, unknown
from layerplan.core.result import CLAIM_TOLERANCE, FALSE_CLAIM, Verdict
from layerplan.instances.selection.problem import Selection
from layerplan.instances.selection.result import SelectionResult
from layerplan.instances.selection.scoring import dominated_by, scores_of


def check_selection(selection: Selection, result: SelectionResult) -> Verdict:
    """Recompute the result's objective, and list each rule that its choice breaks."""
    choice = result.choice or {}
    if violations := list(_name_faults(selection, choice)):
        return Verdict(None, violations)
    uses = defaultdict(list)
    values = []
    shares = []
    for task in selection.tasks:
        scores = scores_of(task, selection.scoring)
        rank = [variant.name for variant in task.variants].index(choice[task.name])
        variant = task.variants[rank]
        score = scores[rank]
        may_be_named = task.min_score is not None or variant.metrics  # quoting is slow, so skip it otherwise
        label = f"{quoted(variant.name)} of {quoted(task.name)}" if may_be_named else ""
        if task.min_score is not None and score < task.min_score:
            violations.append(f"floor: {label} scores {score:.10g}, below its min_score of {task.min_score:.10g}")
        if better := dominated_by(variant, task, selection.scoring):
            violations.append(f"outclassed: {label} is beaten by {quoted(better.name)} on every metric and resource")
        for resource, amount in variant.uses.items():
            uses[resource].append(amount)
        values.append(task.weight * score)
        if max(scores) > 0:
            shares.append(score / max(scores))
        elif result.objective_name == "fair":
            return Verdict(None, [f"objective: fair needs positive best scores, and {quoted(task.name)} has none"])
    # In binary, 0.1 + 0.2 is a little more than 0.3. Each use may be rounded like that. This is twice the
    # allowance that solvers get, so that what fits for them fits here.
    tolerance = 2 * (len(selection.tasks) + 4) * sys.float_info.epsilon
    for resource, capacity in selection.capacity.items():
        used = math.fsum(uses[resource])
        if used > capacity * (1 + tolerance):
            violations.append(f"capacity: the choice uses {used:.15g} of {quoted(resource)}, which has {capacity:.15g}")
    total = math.fsum(values)
    if result.total is not None and not math.isclose(result.total, total, rel_tol=CLAIM_TOLERANCE, abs_tol=1e-12):
        violations.append(f"{FALSE_CLAIM}the total is {total:.10g}, not {result.total:.10g}")
    return Verdict(min(shares) if result.objective_name == "fair" else total, violations)


def _name_faults(selection: Selection, choice: dict[str, str]) -> Iterator[str]:
    """Yield a violation for each task that the choice lacks, and for each name in it that the selection lacks."""
    for task in selection.tasks:
        names = [variant.name for variant in task.variants]
        if task.name not in choice:
            yield f"choice: task {quoted(task.name)} is missing"
        elif choice[task.name] not in names:
            yield f"choice: task {quoted(task.name)}: {unknown('variant', choice[task.name], names)}"
    tasks = dict.fromkeys(task.name for task in selection.tasks)
    for index, name in enumerate(name for name in choice if name not in tasks):
        yield f"choice: {unknown('task', name, [] if index else tasks)}"  # looking for a near name is slow
