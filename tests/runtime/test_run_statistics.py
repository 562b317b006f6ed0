"""What a run's statistics keep for its report."""

from layerplan.runtime.execution.run_statistics import RunStatistics


def test_lost_jobs_keep_their_times_as_the_windows_merge():
    statistics = RunStatistics()
    statistics.lost("a", "dropped", 1.005)
    statistics.lost("a", "dropped", 1.025, jobs=2)
    statistics.lost("a", "failed", 10.01)
    assert statistics.window_seconds == 0.04  # 400 windows of 0.02 s would end at 8 s
    assert statistics.misses_by_window == {("a", "dropped", 25): 3, ("a", "failed", 250): 1}
    assert statistics.events == {("a", "dropped"): 3, ("a", "failed"): 1}
