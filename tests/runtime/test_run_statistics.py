"""What a run's statistics keep for its report."""

from layerplan.runtime.execution.loaded_tasks import LoadedChain
from layerplan.runtime.execution.run_statistics import RunStatistics


def test_lost_jobs_keep_their_times_as_the_windows_merge():
    statistics = RunStatistics()
    statistics.lost("a", "dropped", 1.005)
    statistics.lost("a", "dropped", 1.025, jobs=2)
    statistics.lost("a", "failed", 10.01)
    assert statistics.window_seconds == 0.04  # 400 windows of 0.02 s would end at 8 s
    assert statistics.misses_by_window == {("a", "dropped", 25): 3, ("a", "failed", 250): 1}
    assert statistics.events == {("a", "dropped"): 3, ("a", "failed"): 1}


def test_a_snapshot_stays_as_it_was_and_needs_no_lock_of_the_run():
    statistics = RunStatistics()
    chain = LoadedChain("brake", ["a", "b"], planned_age=0.02, max_age=None)
    statistics.aged(chain, 0.01)
    snapshot = statistics.snapshot()
    with snapshot.lock:
        statistics.aged(chain, 0.03)
        statistics.aged(chain, 0.04)
    ages = snapshot.ages["brake"]
    assert (ages.count, ages.quantile(0.5), ages.worst, snapshot.ages_over_plan["brake"]) == (1, 0.01, 0.01, 0)
    assert (statistics.ages["brake"].count, statistics.ages_over_plan["brake"]) == (3, 2)
