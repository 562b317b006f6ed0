"""Following a camera's clock. The clock's own tests set the time by hand, and the executor's wait for events."""

import random
import threading
import time

import pytest

import layerplan
from layerplan.runtime.execution.clocks import REMEMBERED_TICKS, CameraClock
from layerplan.runtime.execution.loaded_tasks import MOST_WAITING
from layerplan.runtime.execution.run_statistics import RunStatistics
from support.models import wait_until
from support.pipelines import PICTURES, by_name, in_turn, loaded

POLICIES = "plan", "priority", "threads"


class Camera:
    """A clock with a period of 10, whose time the test sets."""

    def __init__(self, first_release=0):
        self.now = 0
        self.statistics = RunStatistics()
        self.clock = CameraClock(lambda: self.now, self.statistics, "camera", first_release, 10)
        self.clock.serve(range(10**9))

    def frames(self, *times):
        futures = []
        for self.now in times:
            futures.append(self.clock.arrive({}))
        return futures

    def arrivals(self, count):
        """The arrival of each tick's frame, or None."""
        return [frame and frame.time for frame in map(self.clock.take_frame, range(count))]

    def at(self, now, *table_times):
        """The position at `now`, and the run times of these table times."""
        self.now = now
        return self.clock.position(), *map(self.clock.run_time, table_times)


def test_the_table_follows_each_frame():
    camera = Camera()
    camera.frames(1, 13, 21)
    assert camera.arrivals(3) == [1, 13, 21]
    assert camera.at(22, 0, 4, 10, 14, 20, 24) == (21, 1, 5, 13, 17, 21, 25)
    assert camera.at(22, 19) == (21, 21)  # due at 22, but the early frame has overtaken it
    assert camera.at(34) == (30,)  # it stands still for a frame that is overdue


def test_a_missing_frame_leaves_the_phase_and_the_next_locks_on():
    camera = Camera()
    camera.frames(1, 11)
    assert camera.at(26, 20, 27) == (25, 26, 28)  # given up at 26, and nothing is released before that
    camera.frames(33, 43)
    assert camera.arrivals(5) == [1, 11, None, 33, 43]


def test_a_frame_over_half_a_period_late_serves_the_next_tick():
    camera = Camera()
    camera.frames(0, 16, 26)
    assert camera.arrivals(4) == [0, None, 16, 26]


def test_a_doubled_frame_is_turned_away_and_moves_nothing():
    camera = Camera()
    futures = camera.frames(0, 10, 12, 20)
    assert "within half a period" in str(futures[2].exception(0))
    assert camera.arrivals(3) == [0, 10, 20]
    assert camera.statistics.events["camera", "doubled"] == 1


def test_the_table_stops_waiting_for_a_camera_that_has_stopped_and_takes_it_back():
    camera = Camera()
    camera.frames(2)
    assert camera.at(52, 10, 20, 30, 40, 50) == (50, 17, 27, 32, 42, 52)
    camera.frames(57, 68)
    assert camera.arrivals(8) == [2, *[None] * 5, 57, 68]


def test_no_frame_of_a_slow_camera_with_jitter_is_lost():
    camera = Camera(first_release=3)
    rng = random.Random(0)
    for number in range(3 * REMEMBERED_TICKS):
        arrival = 1 + number * 10 * 30 / 29.9 + rng.uniform(-0.6, 0.6)
        camera.frames(arrival)
        assert camera.clock.take_frame(number).time == arrival
        assert camera.clock.run_time(3 + 10 * number) == pytest.approx(arrival)
    assert camera.clock.run_time(3) < camera.clock.run_time(13) < camera.now  # for a worker that is far behind


def test_waiting_frames_are_bounded_and_all_get_an_answer():
    camera = Camera()
    futures = camera.frames(*range(0, 10 * (MOST_WAITING + 2), 10))
    assert [future.done() for future in futures] == [False] * MOST_WAITING + [True] * 2
    camera.clock.serve(range(0))
    assert all(isinstance(future.exception(0), layerplan.JobDroppedError) for future in futures)


def test_another_levels_release_moves_table_time_and_not_the_frames():
    camera = Camera()
    camera.frames(1)
    assert camera.clock.move_first_release(4) == 4
    camera.frames(11)
    assert camera.at(12, 14, 16) == (15, 11, 13)


@pytest.mark.parametrize("policy", POLICIES)
def test_frames_start_jobs_and_other_tasks_outlive_the_camera(pipeline, pipeline_folder, policy):
    pipeline["tasks"][0]["inputs"] = "not on the robot"
    workload = loaded(pipeline, pipeline_folder)
    with layerplan.Executor(workload, in_turn(workload, planner="b"), policy=policy, clock="detector") as executor:
        for picture in PICTURES:
            time.sleep(0.021)  # over half a period
            before = executor.seconds
            future = executor.submit("detector", picture)
            after = executor.seconds
            outputs = future.result(60)
            assert outputs["brightness"] == picture.mean()
            assert before <= outputs["release"] <= after
        so_far = by_name(executor.measurements())
        wait_until(lambda: by_name(executor.measurements())["planner"].jobs >= so_far["planner"].jobs + 4)
        time.sleep(0.021)
        assert executor.submit("detector", PICTURES[0]).result(60)["frame"] >= outputs["frame"] + 3
    detector, planner, counter = executor.measurements().tasks
    assert (detector.jobs, detector.misses, planner.misses, counter.misses) == (4, 0, 0, 0)
    assert detector.jobs + detector.skipped == planner.jobs == counter.jobs


@pytest.mark.parametrize("policy", POLICIES)
def test_nothing_is_released_before_the_frame_and_stop_does_not_wait_for_one(pipeline, pipeline_folder, app, policy):
    for task in pipeline["tasks"]:
        task |= {"rate": 0.001, "deadline": 1_000_000}
    workload = loaded(pipeline, pipeline_folder)
    counted = threading.Event()
    outputs = {"counter": lambda *_: counted.set()}
    with layerplan.Executor(workload, in_turn(workload), policy=policy, clock="detector", outputs=outputs) as executor:
        assert not counted.wait(0.05)
        first, doubled = (executor.submit("detector", PICTURES[0]) for _ in range(2))
        assert first.result(60)["frame"] == 0
        assert isinstance(doubled.exception(0), layerplan.JobDroppedError)
        assert counted.wait(60)
    assert [(task.jobs, task.doubled) for task in executor.measurements().tasks] == [(1, 1), (1, 0), (1, 0)]


@pytest.mark.parametrize(
    ("clock", "changes", "message"),
    [
        ("detecter", {}, 'clock: unknown task "detecter"; did you mean "detector"'),
        ("counter", {"min_gap": 40}, '"counter" is sporadic'),
        ("counter", {"after": "detector"}, '"counter" is after "detector"; name the task that is first'),
    ],
)
def test_a_task_that_cannot_be_the_clock_is_refused(pipeline, pipeline_folder, clock, changes, message):
    pipeline["tasks"][2] |= changes
    with pytest.raises(layerplan.InputError, match=message):
        layerplan.Executor(loaded(pipeline, pipeline_folder), policy="priority", clock=clock)
