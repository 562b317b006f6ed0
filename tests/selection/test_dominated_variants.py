import random

import pytest

import layerplan
from layerplan.instances.selection.compiled import compile_selection
from layerplan.instances.selection.scoring import dominated_by


@pytest.mark.parametrize("count", [1, 7, 600])
def test_the_array_form_rules_out_what_the_checker_does(count):
    def variant(number):
        quality = rng.randint(0, 9)
        metrics = {"map": quality, "fps": rng.randint(1, 3)}
        return {
            "name": f"v{number}",
            "metrics": metrics,
            "uses": {"m": quality + rng.randint(0, 2)} if quality else {},
        }

    rng = random.Random(count)
    tasks = [{"name": name, "variants": list(map(variant, range(count)))} for name in "ab"]
    problem = layerplan.Selection(capacity={"m": 9}, scoring={"method": "two-stream"}, tasks=tasks)
    expected = [not dominated_by(x, task, problem.scoring) for task in problem.tasks for x in task.variants]
    assert compile_selection(problem).allowed.tolist() == expected
