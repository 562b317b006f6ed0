"""What reports show of chains, pools, shared hardware and power, against figures worked out by hand."""

import json

import pytest

import layerplan
from layerplan.instances.planning.result import PlanResult
from layerplan.instances.scheduling.result import ScheduleResult
from layerplan.reports.planning import view as plan_view
from layerplan.reports.scheduling import view
from layerplan.reports.terminal import print_result
from support.pages import text_faults
from support.workloads import document, task, workload


def schedule(**starts):
    """The tasks of a result, from each task's (device, start) for its only layer, or a list of them for its jobs."""

    def layers(slot):
        return {"layers": [{"name": "l0", "device": slot[0], "start": slot[1]}]}

    return [
        {"name": name} | ({"jobs": list(map(layers, own))} if isinstance(own, list) else layers(own))
        for name, own in starts.items()
    ]


def result_of(problem, tasks, objective="response"):
    verdict = layerplan.check(problem, ScheduleResult(tasks=tasks, objective_name=objective))
    assert verdict.valid, verdict.violations
    return ScheduleResult(tasks=tasks, objective_name=objective, objective=verdict.objective, notes=verdict.notes)


def rows_of(tables, title):
    (table,) = (table for table in tables if table.title == title)
    return {row[0].strip(): row[1:] for row in table.rows}


def tracks_of(figure, heading):
    return [track for track in figure.tracks if track.heading == heading]


def stretches(track, *styles):
    """The (start, end) of a track's slices of these styles."""
    groups = [group for group in track.groups if group.style in styles]
    return [(start, start + time) for group in groups for start, time in zip(group.start, group.length, strict=True)]


def paths_of(figure):
    """The (start, end) of each job in each chain's row."""
    tracks = tracks_of(figure, "Chains")
    return {f"{track.note.split()[0]} of {track.name}": stretches(track, "step", "stale") for track in tracks}


def two_tasks(**limits):
    """On one GPU, a takes 2 ms of every 10, and b reads it and takes 3 ms of every 20."""
    chains = [{"name": "c", "path": ["a", "b"], **limits}]
    return workload(task("a", 10, {"gpu": 2}), task("b", 20, {"gpu": 3}, reads="a"), chains=chains)


def test_a_path_across_the_hyperperiods_end():
    problem = two_tasks(max_age=14, max_reaction=40)
    result = result_of(problem, schedule(a=("gpu", 3), b=("gpu", 0)))
    assert view.promise(problem, result) == "Every deadline and chain limit is met. The weighted response is 8 ms"
    assert rows_of(view.tables(problem, result), "Chains") == {"c": [13, 14, 33, 40, "a → b"]}
    figure = view.figures(problem, result)[0]
    # The job of a that is released at 10 feeds that of b at 20. The next of b ends at 43, and its limit lies at 50.
    assert paths_of(figure) == {"age of c": [(13, 15), (20, 23)], "reaction of c": [(13, 15), (20, 23), (40, 43)]}
    notes = [track.note for track in tracks_of(figure, "Chains")]
    assert notes == ["age 13 ms, limit 14", "reaction 33 ms, limit 40"]
    assert [(group.start, group.repeats) for group in figure.tracks[0].groups] == [([3], 10), ([0], 20)]
    assert (figure.cycle, figure.opening) == (20, (0, 50))


def test_per_job_the_worst_reaction_has_a_path_of_its_own():
    chains = [{"name": "c", "path": ["a", "b"], "max_reaction": 30}]
    tasks = task("a", 10, {"x": 1}), task("b", 10, {"y": 1}, reads="a"), task("z", 20, {"z": 1})
    problem = workload(*tasks, chains=chains)
    result = result_of(problem, schedule(a=[("x", 0), ("x", 10)], b=[("y", 1), ("y", 18)], z=[("z", 0)]))
    assert rows_of(view.tables(problem, result), "Chains")["c"][:3] == [9, None, 19]
    paths = paths_of(view.figures(problem, result)[0])
    assert paths == {"age of c": [(10, 11), (18, 19)], "reaction of c": [(0, 1), (1, 2), (18, 19)]}


def test_a_path_far_into_an_endless_hyperperiod_is_drawn_from_zero():
    tasks = task("a", 10, {"x": 1}), task("b", "999/100", {"y": 1}, reads="a")
    problem = workload(*tasks, chains=[{"name": "c", "path": ["a", "b"]}])
    figure = view.figures(problem, result_of(problem, schedule(a=("x", 0), b=("y", 5))))[0]
    # Job 401 of b starts at 4010.99, just before job 401 of a ends, so it uses the one from 4000.
    assert paths_of(figure) == {"age of c": [(0, 1), pytest.approx((10.99, 11.99))]}
    assert "begins only at 4000 ms" in figure.caption


def test_a_margins_chains_are_shown_at_the_reserved_times(capsys):
    problem = two_tasks(max_age=10)
    result = result_of(problem, schedule(a=("gpu", 0), b=("gpu", 4)), "margin")
    assert rows_of(view.tables(problem, result), "Chains")["c"][:3] == [10, 10, 30]
    assert paths_of(view.figures(problem, result)[0]) == {"age of c": [(0, 4), (4, 10)]}
    print_result(problem, result)
    assert "at the reserved times, which are 2 times the stated ones" in capsys.readouterr().out


BOARD = {
    "devices": [
        {"name": "cpu", "count": 2, "power": 2},
        {"name": "gpu", "power": 10},
        {"name": "both", "occupies": ["cpu0", "gpu"], "power": 5},
    ],
    "idle_power": 3,
    "capacity": {"power": 10, "memory": 400, "memroy": 1},
}
TASKS = [
    task("a", 10, {"time": {"gpu": 1}, "power": {"gpu": 20}}, uses={"memory": 100, "power": 0.5}),
    task("b", 20, {"both": 4}),
    task("c", 10, {"cpu": 5}),
]
ON_THE_BOARD = schedule(a=("gpu", 0), b=("both", 2), c=("cpu1", 0))


def test_loads_and_power_add_up():
    problem = workload(*TASKS, **BOARD)
    result = result_of(problem, ON_THE_BOARD, "power")
    assert view.promise(problem, result) == "Every deadline and capacity is met. The mean power is 7.5 W"
    tables = view.tables(problem, result)
    assert rows_of(tables, "Devices") == {
        "cpu (pool of 2)": ["35.0%", "10.0%", 1],
        "cpu0": ["20.0%", "20.0%", 0],
        "cpu1": ["50.0%", None, 1],
        "gpu": ["30.0%", "20.0%", 1],
        "both": ["20.0%", None, 1],
    }
    watts = {part: row[0] for part, row in rows_of(tables, "Mean power").items()}
    on_devices = {"layers on cpu": 1, "layers on gpu": 2, "layers on both": 1}
    assert watts == {"whole board": 7.5, "idle": 3, "tasks' constant uses": 0.5} | on_devices
    assert rows_of(tables, "Resources")["power"] == [7.5, 10, "75.0%"]

    figure = view.figures(problem, result)[0]
    hatched = {track.name: found for track in figure.tracks if (found := stretches(track, "occupied"))}
    assert hatched == {"cpu0": [(2, 6)], "gpu": [(2, 6)]}


def test_a_plan_counts_its_tasks_uses_and_its_layers_power():
    variant = {"name": "v", "score": 1, "uses": {"memory": 50}, "layers": TASKS[1]["layers"]}
    tasks = [TASKS[0], {"name": "b", "period": 20, "uses": {"memory": 10}, "variants": [variant]}, TASKS[2]]
    plan = layerplan.Plan.model_validate(BOARD | {"tasks": tasks})
    result = PlanResult(choice={"b": "v"}, tasks=ON_THE_BOARD, objective=1)
    assert plan_view.promise(plan, result) == "Every deadline and capacity is met. The total score is 1"
    resources = rows_of(plan_view.tables(plan, result), "Resources")
    assert (resources["memory"][0], resources["power"][0]) == (160, 7.5)
    (figure,) = (part for part in plan_view.parts(plan, result) if part.title == "Use of each resource")
    shares = {
        row.name: {figure.legend[piece.series].name: piece.end - piece.start for piece in row.pieces}
        for row in figure.rows
    }
    assert shares == {
        "power": {"a": 25, "b": 10, "c": 10, "idle board": 30},
        "memory": {"a": 25, "b": 15},
        "memroy": {},
    }


def test_a_better_variant_is_not_charged_for_the_power_of_the_chosen_ones_layers():
    variants = [
        {"name": "hungry", "score": 1, "layers": task("", 0, {"gpu": 8})["layers"]},
        {"name": "better", "score": 2, "uses": {"power": 3}, "layers": task("", 0, {"gpu": 1})["layers"]},
    ]
    board = {"devices": [{"name": "gpu", "power": 10}], "capacity": {"power": 9}}
    plan = layerplan.Plan(**board, tasks=[{"name": "a", "period": 10, "variants": variants}])
    result = PlanResult(choice={"a": "hungry"}, tasks=schedule(a=("gpu", 0)), objective=1)
    tables = [part for part in plan_view.parts(plan, result) if part.kind == "table"]
    # It would draw 3 + 1 W, and not 3 + 8 W.
    assert rows_of(tables, "Why each better variant lost")["a"][-1].startswith("No schedule is known for it")


def test_a_pool_of_64_takes_few_rows():
    tasks = [task(f"t{n}", 100, {"cpu": n}) for n in range(1, 11)]
    problem = workload(*tasks, devices=[{"name": "cpu", "count": 64}])
    result = result_of(problem, schedule(**{f"t{n}": (f"cpu{n}", 0) for n in range(1, 11)}))
    loads = {name: row[0] for name, row in rows_of(view.tables(problem, result), "Devices").items()}
    busiest = {f"cpu{n}": f"{n}.0%" for n in (10, 9, 8, 7)}
    assert loads == {"cpu (pool of 64)": "0.9%", **busiest, "6 less busy": "3.5%", "54 idle": "0.0%"}
    assert [track.name for track in view.figures(problem, result)[0].tracks[9:12]] == ["cpu10", "54 idle", "t1"]


def nearest_miss(problem, tasks, **fix):
    result = ScheduleResult(status="infeasible", fixes=[{"text": "", "tasks": tasks, **fix}])
    return view.figures_without_answer(problem, result)[:-1]


def test_the_nearest_miss_shows_a_chain_past_its_limit():
    edit = {"chain": "c", "key": "max_age", "value": 5}
    tasks = schedule(a=("gpu", 0), b=("gpu", 2))
    (figure,) = nearest_miss(two_tasks(max_age=4), tasks, change="chain", chain_edits=[edit])
    assert figure.caption.startswith("This schedule keeps every rule but the chains' limits.")
    (track,) = tracks_of(figure, "Chains")
    assert (track.note, track.is_late, stretches(track, "excess")) == ("age 5 ms > limit 4", True, [(4, 5)])


def test_the_nearest_miss_names_the_capacity_that_it_exceeds():
    problem = workload(*TASKS, **BOARD | {"capacity": {"power": 7, "memory": 100}})
    uses, figure = nearest_miss(problem, ON_THE_BOARD, change="capacity", capacity={"power": 8})
    assert [(row.name, row.text) for row in uses.rows if row.is_late] == [("power", "7.5 of 7 (107.1%)")]
    assert figure.caption.startswith(
        "This schedule keeps every rule but the capacities. It uses 7.5 W, and the capacity is 7. One"
    )


@pytest.mark.slow
def test_check_prints_the_chains_the_power_and_the_notes(cli, tmp_path):
    tasks = [*TASKS[:2], TASKS[2] | {"reads": "b"}]
    chains = [{"name": "k", "path": ["b", "c"]}]
    (tmp_path / "w.json").write_text(json.dumps(document(*tasks, **BOARD, chains=chains)))
    (tmp_path / "r.json").write_text(json.dumps({"tasks": ON_THE_BOARD}))
    _, chain, power, _, note = cli("check", "w.json", "r.json").stdout.splitlines()
    assert (chain, power) == ('chain "k": age 25 ms, reaction 35 ms', "mean power: 7.5 W")
    assert note.startswith('note: Nothing uses the capacity "memroy"')


@pytest.mark.slow
def test_on_a_phone_names_stay_text_and_a_note_costs_no_figure(tmp_path, open_page):
    name = "<b>x</b>" + "_long" * 9
    tasks = task(name, 10, {"<i>": 2}), task("b", 20, {"<u>": 3}, reads=name)
    devices = [{"name": "<i>", "count": 2}, {"name": "<u>", "occupies": "<i>1"}]
    chains = [{"name": f"<i>{name}", "path": [name, "b"], "max_reaction": 40}]
    problem = workload(*tasks, devices=devices, chains=chains, capacity={"<b>": 1})
    result = result_of(problem, schedule(**{name: ("<i>0", 3), "b": ("<u>", 0)}))
    result = result.model_copy(update={"status": "optimal", "problem_hash": problem.content_hash()})
    layerplan.report(problem, result, tmp_path / "report.html")
    (tmp_path / "blank.html").touch()
    open_page(tmp_path / "blank.html").set_viewport_size({"width": 390, "height": 800})
    page = open_page(tmp_path / "report.html")
    assert page.locator(".verdict").inner_text().startswith("optimal")
    assert page.locator(".note").count() == 1
    assert page.locator("td").first.inner_text() == f"<i>{name}"
    assert f"<i>{name}: age" in "".join(page.locator(".timeline text").all_text_contents())
    assert page.locator("b, i, u, .figure tspan").count() == 0
    assert text_faults(page) == []
