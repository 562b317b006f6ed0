"""Each policy, the noise and the search for an assignment, on cases solved by hand."""

import math

import pytest

import layerplan
from support.workloads import schedule_of, task, workload

ONLINE = ["edf", "priority", "fifo", "fastest"]


def simulated(problem, result=None, **options):
    options = {"policies": ["plan"] if result else ONLINE, "duration": 1} | options
    return {policy.name: policy for policy in layerplan.simulate(problem, result, **options).policies}


def worst(policy):
    return [each.worst for each in policy.tasks]


def near(tolerance):
    return pytest.approx(tolerance, rel=0.002)


def test_edf_priority_and_fifo_choose_differently():
    long = task("long", 20, {"x": 2}, {"x": 2}, {"x": 2}, deadline=10)
    urgent = task("urgent", 20, {"x": 1}, release=1, deadline=7)
    later = task("later", 20, {"x": 1}, release=2.5, deadline=8)
    found = simulated(workload(long, urgent, later))
    assert worst(found["edf"]) == [7, 2, 5.5]  # `later` is due at 10.5, after `long`
    assert worst(found["priority"]) == [8, 2, 1.5]
    assert worst(found["fifo"]) == [6, 6, 5.5]
    assert (found["fifo"].tolerance, found["fifo"].fails_first.name) == (near(8 / 7), "urgent")


def test_a_segment_is_not_interrupted_and_pays_its_overhead():
    tasks = task("a", 20, {"x": 2}, {"x": 2}), task("b", 20, {"x": 1}, release=1, deadline=9)
    assert worst(simulated(workload(*tasks, devices=[{"name": "x", "segment_overhead": 0.5}]))["edf"]) == [4.5, 5]


def test_a_layer_that_takes_no_time_needs_no_device_and_keeps_a_network_whole():
    whole = task("whole", 20, {"y": 1}, {"x": 2}, {"x": 0}, {"x": 2}, release=0.5)
    older = task("older", 20, {"z": 2}, {"x": 1})
    instant = task("instant", 20, {"x": 0}, release=2)
    assert worst(simulated(workload(whole, older, instant))["fifo"]) == [5, 6.5, 0]


def test_only_fastest_puts_everything_on_the_fastest_device():
    found = simulated(workload(*(task(name, 10, {"fast": 4, "slow": 5}) for name in "ab")))
    assert [found[name].tolerance for name in ONLINE] == [2, 2, 2, 1.25]
    assert sorted(each.devices for each in found["fifo"].tasks) == [["fast"], ["slow"]]


def test_the_members_of_a_pool_share_the_layers_that_a_home_cannot_run():
    tasks = [task(name, 10, {"cpu": 4}, {"gpu": 0.5}) for name in "ab"]
    found = simulated(workload(*tasks, devices=[{"name": "cpu", "count": 2}, "gpu"]))
    assert [found[name].tolerance for name in ONLINE] == [near(2)] * 4


def test_the_search_keeps_the_caps_and_fastest_is_told_that_it_does_not():
    devices = [{"name": "gpu", "power": 10}, {"name": "dla", "max_segments": 1}, "cpu"]
    tasks = [task(name, 10, {"gpu": 1, "dla": 2, "cpu": 4}) for name in "ab"]
    found = simulated(workload(*tasks, devices=devices, capacity={"power": 0.5}))
    assert (found["edf"].tolerance, found["edf"].exceeds, found["edf"].power) == (2.5, [], 0)
    assert found["fastest"].exceeds == ["2 W, where the capacity is 0.5 W"]


def test_the_search_chooses_a_free_release():
    tasks = task("a", 10, {"x": 2}), task("b", 10, {"y": 1}, reads="a", release="auto")
    problem = workload(*tasks, chains=[{"name": "c", "path": ["a", "b"], "max_age": 6}])
    found = simulated(problem, policies=["edf", "fastest"])
    assert (found["fastest"].tolerance, found["fastest"].chains[0].worst) == (0, 11)
    assert 1.85 < found["edf"].tolerance <= 2  # at best b is released at 4, and ends at 6


def test_an_overloaded_policy_drops_jobs_and_its_responses_stay_bounded():
    tasks = task("a", 10, {"x": 20}), task("b", 10, {"y": 1}, after="a", deadline=30)
    problem = workload(*tasks)
    found = simulated(problem, schedule_of(a=[("x", 0)], b=[("y", 20)]), policies=["plan", "edf"], duration=10)
    for policy in found.values():
        leader, follower = policy.tasks
        assert (policy.tolerance, leader.misses) == (near(0.5), leader.jobs)
        assert leader.dropped == pytest.approx(500, abs=5)
        assert leader.dropped - follower.dropped in (0, 1)  # the follower's last turn may lie past the end
        assert leader.worst <= 100


def test_a_job_that_never_gets_its_turn_is_a_miss():
    found = simulated(workload(task("a", 10, {"x": 10}), task("b", 500, {"x": 1})), duration=0.5, policies=["priority"])
    assert found["priority"].tasks[1].misses == 0  # it is not yet late
    found = simulated(workload(task("a", 10, {"x": 10}), task("b", 500, {"x": 1})), policies=["priority"])
    assert (found["priority"].tasks[1].misses, found["priority"].tasks[1].worst) == (1, None)


def test_a_sporadic_task_waits_for_its_slot_only_under_plan():
    problem = workload(task("a", 10, {"x": 2}, min_gap=25))
    result = {"tasks": [{"name": "a", "release": 3, "layers": [{"name": "l0", "device": "x", "start": 3}]}]}
    found = simulated(problem, result, policies=["plan", "edf"])
    assert [(worst(policy), policy.jobs) for policy in found.values()] == [([12], 100), ([2], 40)]


def test_under_plan_a_reader_waits_for_its_planned_producer_even_on_a_slower_device():
    tasks = task("a", 10, {"x": 2}), task("b", 20, {"y": 3}, reads="a")
    problem = workload(*tasks, chains=[{"name": "c", "path": ["a", "b"], "max_age": 6}])
    result = schedule_of(a=[("x", 0)], b=[("y", 2)])
    (chain,) = simulated(problem, result)["plan"].chains
    assert (chain.median, chain.worst, chain.worst_reaction, chain.misses) == (5, 5, 25, 0)

    slower = workload(tasks[0], tasks[1] | {"layers": [{"name": "l0", "time": {"y": 4.5}}]}, chains=problem.chains)
    plan = simulated(slower, result)["plan"]
    assert (plan.chains[0].worst, plan.misses, plan.tolerance) == (6.5, 50, near(6 / 6.5))


def test_plan_keeps_the_order_of_a_schedule_that_no_longer_fits():
    problem = workload(task("a", 10, {"x": 4}), task("b", 10, {"x": 0.5}, deadline=5))
    slower = layerplan.apply_changes(problem, {"x.speed": 0.4})
    simulation = layerplan.simulate(slower, schedule_of(a=[("x", 0)], b=[("x", 4)]), policies=["plan"])
    assert (simulation.policies[0].tolerance, simulation.set) == (near(0.4 * 5 / 4.5), {"x.speed": 0.4})
    assert "does not pass the check" in simulation.notes[0]


@pytest.mark.parametrize("policy", ["plan", "edf"])
def test_noise_is_log_normal_for_each_layer_and_follows_the_seed(policy):
    def response(layers, seed=0):
        problem = workload(task("a", 100, *[{"x": 4 / layers}] * layers))
        result = schedule_of(a=[("x", 4 / layers * number) for number in range(layers)])
        return simulated(problem, result, policies=[policy], noise=0.2, seed=seed, duration=10_000)[policy].tasks[0]

    assert (response(1).median, response(1).p99) == pytest.approx((4, 4 * math.exp(0.2 * 2.326)), rel=0.01)
    assert response(16).p99 == pytest.approx(4 * math.exp(0.02) * (1 + 2.326 * 0.202 / 4), rel=0.01)
    assert response(1, seed=1) == response(1, seed=1) != response(1)


def test_a_workload_that_takes_no_time_has_no_limit():
    found = simulated(workload(task("a", 10, {"x": 0})), schedule_of(a=[("x", 0)]), policies=["plan", *ONLINE])
    assert [(policy.tolerance, policy.misses, worst(policy)) for policy in found.values()] == [(None, 0, [0])] * 5
