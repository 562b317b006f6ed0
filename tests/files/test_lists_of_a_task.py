"""The lists in a task have limits, which hold for files and for workloads that are built in Python."""

import json

import pytest
from pydantic import ValidationError

import layerplan
from support.workloads import document, task


@pytest.mark.parametrize(
    ("key", "item", "limit", "message"),
    [
        ("reads", "a", 10_000, "more than 10,000 names in its tasks' `reads`"),
        ("after", "a", 500_000, "more than 500,000 names in its tasks' `after`"),
        ("steps", {"call": "app.py:f"}, 100_000, "more than 100,000 steps"),
    ],
)
def test_a_file_past_a_limit_is_refused(tmp_path, key, item, limit, message):
    made = document(task("a", 10, {"gpu": 1}), task("b", 10, {"gpu": 1}, **{key: [item] * (limit + 1)}))
    (tmp_path / "robot.json").write_text(json.dumps(made))
    with pytest.raises(layerplan.InputError, match=message):
        layerplan.load(tmp_path / "robot.json")


def test_the_limit_on_reads_counts_all_tasks_together():
    def readers(count):
        names = [f"t{number}" for number in range(count)]
        return document(*(task(name, 10, {"gpu": 0.01}, reads=names) for name in names))

    assert len(layerplan.Workload(**readers(100)).tasks) == 100
    with pytest.raises(ValidationError, match="more than 10,000 names"):
        layerplan.Workload(**readers(101))
