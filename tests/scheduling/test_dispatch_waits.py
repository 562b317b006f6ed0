"""The dispatch table's `reads_from` and `freed_by`, on schedules that are worked out by hand."""

import csv
import json
import shutil
import subprocess

import pytest

import layerplan
from support.frames import Dispatcher
from support.workloads import document, task

SPEC_EXAMPLE = document(
    task("a", 10, {"gpu": 2}),
    task("b", 20, {"gpu": 3}, weight=10, reads=["a"]),
    chains=[{"name": "ab", "path": ["a", "b"]}],
)
BOARD = [{"name": "cpu", "count": 2}, {"name": "both", "occupies": ["cpu0", "cpu1"]}]


def schedule(**tasks):
    """A strictly periodic schedule, from each task's layers as (device, start)."""
    return {"tasks": [{"name": name, "layers": slots(own)} for name, own in tasks.items()]}


def slots(own):
    return [{"name": f"l{n}", "device": device, "start": start} for n, (device, start) in enumerate(own)]


@pytest.fixture
def export(tmp_path):
    """Export a schedule. A CSV table must pass the check again."""

    def write(made, result, name="table.csv"):
        problem = layerplan.Workload.model_validate(made)
        assert layerplan.export(problem, tmp_path / name, result).violations == []
        if name.endswith(".csv"):
            assert layerplan.check(problem, tmp_path / name).violations == []
        return tmp_path / name

    return write


def column(table, name):
    """Each row's task, and its cell in this column."""
    with table.open() as file:
        return [(row["task"], row[name]) for row in csv.DictReader(file)]


def test_a_reader_that_runs_first_reads_the_hyperperiod_before(export):
    result = layerplan.solve(layerplan.Workload.model_validate(SPEC_EXAMPLE), "grasp", iterations=50, workers=1)
    table = export(SPEC_EXAMPLE, result)
    assert table.read_text().splitlines() == [
        "row,device,start,end,lap,task,job,release,first_layer,last_layer,waits_for,reads_from",
        "0,gpu,0.0,3.0,0,b,0,0.0,l0,l0,,2:1",
        "1,gpu,3.0,5.0,0,a,0,0.0,l0,l0,,",
        "2,gpu,13.0,15.0,0,a,1,10.0,l0,l0,,",
    ]
    dispatcher = Dispatcher(SPEC_EXAMPLE, table)
    assert dispatcher.latencies(dispatcher.run(early=False)) == {"ab": (13, 33)}
    events = json.loads(export(SPEC_EXAMPLE, result, "trace.json").read_text())["traceEvents"]
    assert [event["args"].get("reads from") for event in events if event["ph"] == "X"] == ["2:1", None, None]


def test_a_reader_behind_its_producer_reads_the_same_hyperperiod(export):
    table = export(SPEC_EXAMPLE, schedule(a=[("gpu", 0)], b=[("gpu", 2)]))
    assert column(table, "reads_from") == [("a", ""), ("b", "0:0"), ("a", "")]
    dispatcher = Dispatcher(SPEC_EXAMPLE, table)
    assert dispatcher.latencies(dispatcher.run(early=True)) == {"ab": (5, 25)}


def test_the_simulation_notices_a_reader_that_does_not_wait(export):
    made = SPEC_EXAMPLE | document(task("a", 10, {"gpu": 2}), task("b", 20, {"cpu": 3}, reads=["a"]))
    table = export(made, schedule(a=[("gpu", 0)], b=[("cpu", 2)]))
    for ignoring, latencies in (None, (5, 25)), ("reads_from", (13, 33)):
        dispatcher = Dispatcher(made, table, ignoring)
        assert dispatcher.latencies(dispatcher.run(early=True)) == {"ab": latencies}


@pytest.mark.parametrize(
    ("producer", "reader", "cell"), [(11, 3, "1:0"), (11, 13, "1:0"), (8, 13, "1:1"), (9, 0, "1:2")]
)
def test_hyperperiods_count_from_the_one_in_which_the_row_runs(export, producer, reader, cell):
    made = document(task("a", 10, {"gpu": 2}, deadline=20), task("b", 10, {"cpu": 1}, deadline=20, reads=["a"]))
    table = export(made, schedule(a=[("gpu", producer)], b=[("cpu", reader)]))
    assert column(table, "reads_from") == [("b", cell), ("a", "")]


def test_every_first_row_waits_for_all_last_rows_of_the_job_that_the_earliest_reads(export):
    def branches(*devices):
        return [{"time": {device: 1}, "after": []} for device in devices]

    made = document(task("a", 10, *branches("p", "q")), task("b", 10, *branches("r", "s"), {"t": 1}, reads=["a"]))
    table = export(made, schedule(a=[("p", 0), ("q", 2)], b=[("r", 5), ("s", 2), ("t", 7)]))
    assert [cell for _, cell in column(table, "reads_from")] == ["", "", "0:1 1:1", "0:1 1:1", ""]


def test_after_wins_over_reads_and_a_task_may_read_itself(export):
    made = document(task("a", 10, {"p": 1}, reads=["b"]), task("b", 10, {"q": 1}, after=["a"], reads=["a", "b"]))
    table = export(made, schedule(a=[("p", 0)], b=[("q", 1)]))
    assert column(table, "reads_from") == [("a", "1:1"), ("b", "1:1")]
    assert column(table, "waits_for") == [("a", ""), ("b", "0")]


def test_a_job_shorter_than_the_tolerance_does_not_wait_for_itself(export):
    made = document(task("a", 10, {"p": 1e-8}, reads=["a"]))
    assert column(export(made, schedule(a=[("p", 0)])), "reads_from") == [("a", "0:1")]


def test_a_margin_schedule_reads_at_the_reserved_times(export):
    made = document(task("a", 10, {"p": 2}, deadline=4), task("b", 10, {"q": 1}, reads=["a"]))
    result = schedule(a=[("p", 0)], b=[("q", 3)])
    assert column(export(made, result), "reads_from")[1] == ("b", "0:0")
    assert column(export(made, result | {"objective_name": "margin"}), "reads_from")[1] == ("b", "0:1")


def test_each_job_of_a_per_job_schedule_has_its_own_producer(export):
    made = document(task("a", 20, {"p": 2}), task("b", 10, {"q": 1}, reads=["a"]))
    jobs = {"a": [[("p", 3)]], "b": [[("q", 4)], [("q", 10)]]}
    result = {"tasks": [{"name": name, "jobs": [{"layers": slots(x)} for x in own]} for name, own in jobs.items()]}
    assert column(export(made, result), "reads_from") == [("a", ""), ("b", "0:1"), ("b", "0:0")]


WITHOUT_TIME = document(
    task("camera", 10, {"p": 0}, release=3),
    task("gate", 10, {"p": 0}, reads=["camera"]),
    task("net", 10, {"p": 0}, {"q": 2}, after=["gate"]),
)
WITHOUT_TIME_RESULT = schedule(camera=[("p", 3)], gate=[("p", 4)], net=[("p", 5), ("q", 6)])


def test_a_row_without_time_can_be_read_and_passes_its_own_reads_on(export):
    table = export(WITHOUT_TIME, WITHOUT_TIME_RESULT)
    assert column(table, "reads_from") == [("net", "1:0"), ("camera", ""), ("gate", "1:0"), ("net", "1:0")]


def test_a_reader_waits_for_the_transfer_to_a_layer_without_time(export):
    copy = {"time": {"q": 0}, "transfer": {"q": 1}}
    chains = [{"name": "ab", "path": ["a", "b"]}]
    made = document(task("a", 10, {"p": 2}, copy, {"p": 0}), task("b", 10, {"r": 1}, reads=["a"]), chains=chains)
    dispatcher = Dispatcher(made, export(made, schedule(a=[("p", 0), ("q", 3), ("p", 3)], b=[("r", 3)])))
    assert dispatcher.latencies(dispatcher.run(early=True)) == {"ab": (4, 14)}


SHARED = document(
    task("wide", 10, {"both": 2}),
    task("left", 10, {"cpu": 1}, {"cpu": 1}),
    task("right", 10, {"cpu": 4}),
    devices=BOARD,
)
SHARED_RESULT = schedule(wide=[("both", 4)], left=[("cpu0", 0), ("cpu0", 2)], right=[("cpu1", 6)])


def test_a_row_waits_for_the_one_before_it_on_its_hardware(export):
    table = export(SHARED, SHARED_RESULT)
    assert column(table, "freed_by") == [("left", "3:1"), ("left", ""), ("right", "3:0"), ("wide", "1:0 2:1")]
    assert "reads_from" not in table.read_text()


def test_a_table_with_a_pool_and_an_inherited_overhead_is_read_back(export):
    devices = [{"name": "dla", "count": 2, "segment_overhead": 1}, "gpu", {"name": "mix", "occupies": ["dla1", "gpu"]}]
    made = document(task("a", 10, {"mix": 1}, {"mix": 1}), task("b", 10, {"dla": 2}), devices=devices)
    table = export(made, schedule(a=[("mix", 0), ("mix", 2)], b=[("dla1", 3)]))
    problem = layerplan.Workload.model_validate(made)
    assert layerplan.check(problem, table).objective == 3 + 6
    table.write_text(table.read_text().replace("dla1,3.0,6.0", "dla1,2.0,5.0"))
    assert 'which both need "dla1"' in layerplan.check(problem, table).violations[0]


PRINT_TURNS = r"""
#include <stdio.h>
#include "table.h"
static void print(uint32_t first, uint32_t count) {
    uint32_t i;
    for (i = first; i < first + count; i++)
        printf("%s%d:%d", i > first ? " " : "", (int)layerplan_turns[i].row, (int)layerplan_turns[i].back);
}
int main(void) {
    int i;
    for (i = 0; i < LAYERPLAN_ROWS + LAYERPLAN_INSTANT_ROWS; i++) {
        print(layerplan_rows[i].first_read, layerplan_rows[i].read_count);
        printf(",");
        print(layerplan_rows[i].first_freed_by, layerplan_rows[i].freed_by_count);
        printf("\n");
    }
    return 0;
}
"""


@pytest.mark.skipif(not shutil.which("gcc"), reason="there is no gcc")
@pytest.mark.parametrize(
    ("made", "result", "lines"),
    [
        (WITHOUT_TIME, WITHOUT_TIME_RESULT, ["1:0,", ",", "1:0,", "1:0,"]),
        (SHARED, SHARED_RESULT, [",3:1", ",", ",3:0", ",1:0 2:1"]),
        (document(task("a", 10, {"both": 0}), devices=BOARD), schedule(a=[("both", 0)]), []),
    ],
)
def test_the_header_holds_the_same_waits(export, tmp_path, made, result, lines):
    export(made, result, "table.h")
    (tmp_path / "main.c").write_text(PRINT_TURNS)
    strict = ["gcc", "-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    subprocess.run([*strict, "main.c", "-o", "main"], cwd=tmp_path, check=True)
    assert subprocess.check_output(tmp_path / "main", text=True).splitlines() == lines
