"""Shop files become the right workloads, and the searches over sequences and the makespan's bounds hold on them."""

import random

import pytest

import layerplan
from layerplan.core.budget import Budget
from layerplan.core.errors import InputError
from layerplan.formulations.scheduling.bounds import lower_bound
from layerplan.heuristics.scheduling.sequencing.frame import suits_sequencing
from layerplan.heuristics.scheduling.sequencing.job_order import JobOrderSearch
from layerplan.heuristics.scheduling.sequencing.memetic import MemeticSearch
from layerplan.heuristics.scheduling.structure import find_structure
from layerplan.heuristics.thread_pool import ThreadPool
from layerplan.instances.scheduling.compiled import compile_workload
from layerplan.instances.scheduling.result import ScheduleGoal
from support.brute_force import brute_force
from support.workloads import document, task, tiny_document, workload

MAKESPAN = ScheduleGoal(objective="makespan")


@pytest.fixture
def imported(tmp_path):
    def read(form, text):
        (tmp_path / "shop.txt").write_text(text)
        return layerplan.import_files(form, [tmp_path / "shop.txt"])

    return read


def times(problem):
    return [[layer.time for layer in each.layers] for each in problem.tasks]


@pytest.mark.parametrize(
    ("form", "text", "expected"),
    [
        ("fjsp", "2 2 1.5\n2 2 1 3 2 4 1 2 5\n1 1 1 6\n", [[{"m1": 3, "m2": 4}, {"m2": 5}], [{"m1": 6}]]),
        ("jobshop", "# a remark\n2 2\n0 3 1 4\n1 5 0 6\n", [[{"m0": 3}, {"m1": 4}], [{"m1": 5}, {"m0": 6}]]),
        ("flowshop", "\r\n2 2\r\n3\t4\r\n5\t6", [[{"m1": 3}, {"m2": 4}], [{"m1": 5}, {"m2": 6}]]),
    ],
)
def test_each_format_gives_its_times(imported, form, text, expected):
    assert times(imported(form, text)) == expected


def test_a_shop_with_decimal_times_has_time_for_all_its_work(imported):
    problem = imported("jobshop", "1 2\n0 0.1 1 0.7\n")
    assert problem.tasks[0].period == 2
    assert lower_bound(compile_workload(problem, MAKESPAN)) == pytest.approx(0.8)


TAILLARDS_FLOW_SHOP = (
    "number of jobs, number of machines, initial seed :\n 2 2 873654221\nprocessing times :\n3 5\n4 6\n"
)
TAILLARDS_JOB_SHOP = "Nb of jobs, Nb of Machines, Time seed\n 2 2 84061\nTimes\n3 4\n5 6\nMachines\n1 2\n2 1\n"


@pytest.mark.parametrize(
    "text",
    [
        "3 2\n1 4\n6 2\n3 5\n",
        "3\n2\n1 4\n6 2\n3 5\n",
        "3 2\n1 6 3\n4 2 5\n",
        "3\n2\n1 6 3\n4 2 5\n",
        "3 2 99\nProcessing times:\n1 6 3\n4 2 5\n",
        "3 2\nTimes\n1 4\n6 2\n3 5\n",
        "3 2\n1 1 2 4\n1 6 2 2\n1 3 2 5\n",
        "+++\ninstance car1\n+++\n3 x 2, by hand\n3 2\n1 4  # the first job\n6 2\n3 5\n+++\nOptimum: 12\n",
        "3 2\r1 4\r6 2\r3 5",
    ],
)
def test_every_layout_of_a_flow_shop_gives_the_same_jobs(imported, text):
    problem = imported("flowshop", text)
    assert times(problem) == [[{"m1": 1}, {"m2": 4}], [{"m1": 6}, {"m2": 2}], [{"m1": 3}, {"m2": 5}]]
    assert "note" not in problem.origin


def test_taillards_labels_say_how_his_tables_are_read(imported):
    assert times(imported("flowshop", TAILLARDS_FLOW_SHOP)) == [[{"m1": 3}, {"m2": 4}], [{"m1": 5}, {"m2": 6}]]
    assert times(imported("jobshop", TAILLARDS_JOB_SHOP)) == [[{"m1": 3}, {"m2": 4}], [{"m2": 5}, {"m1": 6}]]


def test_a_square_flow_shop_without_a_label_gets_a_note(cli, tmp_path):
    (tmp_path / "shop.txt").write_text("2 2\n3 4\n5 6\n")
    assert "Each was read as a job" in cli("import", "flowshop", "shop.txt", "-o", "shop.json").stdout


def test_a_machine_that_is_listed_twice_has_its_shorter_time(imported):
    assert times(imported("fjsp", "1 1\n1 2 1 3 1 8\n")) == [[{"m1": 3}]]


def test_a_shop_may_take_more_than_a_day_of_milliseconds(imported):
    shop = imported("jobshop", "1 2\n0 90000000 1 5\n")
    assert layerplan.solve(shop, objective="makespan", iterations=1).objective == 90_000_005


@pytest.mark.parametrize(
    ("form", "text", "message"),
    [
        ("jobshop", "1 2\n0 3 1 4 9", "numbers follow the last job"),
        ("jobshop", "1 2\n0 3 7 4", "uses numbers from 0 to 7"),
        ("jobshop", "1 2\n0 3 1.5 4", "no machine's number"),
        ("flowshop", "1 2\n3 -4", "negative"),
        ("fjsp", "2 2\n1 1 1 3", "job 2"),
        ("jobshop", "title\n1 2\n0 3\n1 x", 'line 4: "x" is not a number'),
        ("jobshop", "1,2\n0,3,1,4", "separated by spaces"),
        ("flowshop", TAILLARDS_FLOW_SHOP * 2, "line 7: a second instance"),
        ("flowshop", "3 2\nprocessing times:\n1 6\n3 4 2 5", "2 rows of 3"),
        ("jobshop", TAILLARDS_JOB_SHOP * 2, "line 10: a second instance"),
        ("jobshop", "1000 101", "more than 100,000 operations"),
        ("flowshop", "1000 101", "more than 100,000 operations"),
        ("fjsp", "1 2\n100001", "more than 100,000 operations"),
        ("fjsp", "1 2\n1 1000001", "more than 1,000,000 pairs"),
    ],
)
def test_a_broken_file_is_refused(imported, form, text, message):
    with pytest.raises(InputError, match=message):
        imported(form, text)


def test_an_imported_flow_shop_gets_the_makespan_of_johnsons_rule(cli, tmp_path):
    """Johnson's order is 1, 3, 2. The second machine waits 1 for its first job, and then works for 4 + 5 + 2."""
    (tmp_path / "shop.txt").write_text("3 2\n1 4\n6 2\n3 5\n")
    assert cli("import", "flowshop", "shop.txt", "-o", "shop.json").returncode == 0
    result = layerplan.solve(layerplan.load(tmp_path / "shop.json"), objective="makespan", iterations=200)
    assert (result.objective, result.status) == (12, "optimal")


@pytest.mark.parametrize(
    ("jobs", "expected"),
    [
        ([[{"a": 1}, {"gpu": 5}, {"b": 2}]] * 3, 1 + 15 + 2),  # one device, with its head and tail
        ([[{"a": 3, "b": 3}]] * 4, 6),  # two equal devices
        ([[{"a": 2, "b": 6}]] * 4, 6),  # three jobs on the quick device, and one on the slow
    ],
)
def test_the_makespans_bound_counts_the_load(jobs, expected):
    problem = workload(*(task(f"t{number}", 100, *layers) for number, layers in enumerate(jobs)))
    assert lower_bound(compile_workload(problem, MAKESPAN)) == expected


@pytest.mark.parametrize("seed", range(60))
def test_the_makespans_bound_never_beats_brute_force(seed):
    made = tiny_document(seed)
    best = brute_force(made, "makespan")
    bound = lower_bound(compile_workload(layerplan.Workload.model_validate(made), MAKESPAN))
    assert best is None or bound <= best


def mixed_shop(seed, followers):
    """A workload with branches, transfers, releases, deadlines, zero times and perhaps followers, at one rate."""
    rng = random.Random(seed)

    def layer(index):
        made = {"time": {device: rng.choice([0, 1, 3, 5, 9]) for device in rng.sample("abc", rng.randint(1, 3))}}
        made["transfer"] = rng.choice([{}, {"a": 1, "b": 2}, {"c": {"a": 3}}])
        if rng.random() < 0.3:
            made["after"] = [f"l{before}" for before in range(index) if rng.random() < 0.5]
        return made

    tasks = []
    for number in range(rng.randint(2, 9)):
        layers = map(layer, range(rng.randint(1, 5)))
        if followers and number < 2 and rng.random() < 0.5:
            tasks.append(task(f"t{number}", 400, *layers, after=["leader"]))
        else:
            keys = {"release": rng.choice([0, 0, 4, "auto"]), "deadline": rng.choice([400, 400, 70])}
            tasks.append(task(f"t{number}", 400, *layers, weight=rng.choice([0, 1, 5]), **keys))
    return document(*tasks, task("leader", 400, layer(0), layer(1)), devices=list("abc"))


@pytest.mark.parametrize(("objective", "search"), [("makespan", MemeticSearch), ("response", JobOrderSearch)])
def test_the_checker_accepts_what_the_searches_over_sequences_find(objective, search, cases):
    for seed in range(cases or 25):
        problem = layerplan.Workload.model_validate(mixed_shop(seed, followers=search is MemeticSearch))
        compiled = compile_workload(problem, ScheduleGoal(objective=objective))
        assert suits_sequencing(compiled.arrays, find_structure(compiled.arrays))
        running = search(compiled.arrays, Budget(iterations=1, seed=seed), ThreadPool(1))
        for step in range(8):
            running.advance(1, step / 8)
        tasks = [each.model_dump() for each in compiled.schedule(running.best)]
        verdict = layerplan.check(problem, {"tasks": tasks, "objective_name": objective})
        assert verdict.valid, (seed, verdict)
        assert verdict.objective == pytest.approx(compiled.objective(running.best))
        assert lower_bound(compiled) <= verdict.objective


@pytest.mark.parametrize("objective", ["makespan", "response"])
def test_an_iteration_count_gives_one_answer_on_any_number_of_workers(imported, objective):
    rng = random.Random(1)
    problem = imported("flowshop", "12 6\n" + " ".join(str(rng.randint(1, 99)) for _ in range(72)))
    settings = {"objective": objective, "iterations": 4000}
    one, two = (layerplan.solve(problem, "grasp", workers=workers, **settings) for workers in (1, 2))
    assert one.tasks == two.tasks
