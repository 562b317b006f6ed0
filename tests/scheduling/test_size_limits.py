"""Workloads whose sizes multiply to more than fits in memory are refused before any array is built."""

import pytest

import layerplan
from support.workloads import task, workload

DEVICES = [f"d{number}" for number in range(1000)]
CAPPED = [{"name": "d0", "max_segments": 9}, *DEVICES[1:]]
EVERYWHERE = dict.fromkeys(DEVICES, 0.001)
BY_SOURCE = {"time": EVERYWHERE, "transfer": {device: {"d0": 1} for device in DEVICES}}
SLOW = task("slow", 20_000, {"d0": 1})


@pytest.mark.parametrize(
    ("tasks", "devices", "per_job", "phrase"),
    [
        ([task("a", 4, EVERYWHERE), SLOW], DEVICES, True, "5,000,001 times"),
        ([task("a", 1, {"d1": 0.1}), SLOW], DEVICES, True, "20,001,000 pairs of a job and a device"),
        ([task("a", 9, *[EVERYWHERE] * 40)], CAPPED, False, "40,040,000 pairs of a time and a device"),
        ([task("a", 9, *[BY_SOURCE] * 11)], DEVICES, False, "11,000,000 pairs of a transfer by source and a device"),
    ],
)
def test_a_product_of_sizes_past_its_limit_is_refused(tasks, devices, per_job, phrase):
    with pytest.raises(layerplan.InputError, match=phrase):
        layerplan.solve(workload(*tasks, devices=devices), "grasp", per_job=per_job, iterations=1)
