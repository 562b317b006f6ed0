import random

import pytest

import layerplan
from layerplan.instances.selection.menu import build_menu
from layerplan.instances.selection.scoring import outclassed_by


@pytest.mark.parametrize("count", [1, 7, 600])
def test_the_array_form_rules_out_what_the_checker_does(count):
    def variant(number):
        quality = dice.randint(0, 9)
        metrics = {"map": quality, "fps": dice.randint(1, 3)}
        return {
            "name": f"v{number}",
            "metrics": metrics,
            "uses": {"m": quality + dice.randint(0, 2)} if quality else {},
        }

    dice = random.Random(count)
    tasks = [{"name": name, "variants": list(map(variant, range(count)))} for name in "ab"]
    problem = layerplan.Selection(capacity={"m": 9}, scoring={"method": "two-stream"}, tasks=tasks)
    expected = [not outclassed_by(x, task, problem.scoring) for task in problem.tasks for x in task.variants]
    assert build_menu(problem).allowed.tolist() == expected
