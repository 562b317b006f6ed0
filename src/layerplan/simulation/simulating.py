"""One `simulate` for workloads and for mapping scenarios.

The simulators and the solvers are imported inside the functions, so that they are loaded only when they are used.
"""

from collections.abc import Callable
from typing import Any, cast, overload

from layerplan.api.checking import advice_on_changes, check
from layerplan.api.kinds import kind_of
from layerplan.api.loading import FilePath, load_result
from layerplan.core.errors import InputError
from layerplan.core.files.documents import Document
from layerplan.core.validation import validated_options
from layerplan.instances.mapping.problem import Mapping
from layerplan.instances.mapping.scenario import Simulation
from layerplan.instances.planning.problem import Plan
from layerplan.instances.planning.result import PlanResult
from layerplan.instances.scheduling.hardware import PER_SECOND
from layerplan.instances.scheduling.problem import Workload
from layerplan.instances.scheduling.result import ScheduleResult
from layerplan.simulation.result import Settings, WorkloadSimulation

OnTrial = Callable[[int, int], None]
Schedule = ScheduleResult | PlanResult | Document | FilePath


@overload
def simulate(
    problem: Workload | Plan, result: Schedule | None = None, *, on_trial: OnTrial | None = None, **options: Any
) -> WorkloadSimulation: ...
@overload
def simulate(problem: Mapping, on_trial: OnTrial | None = None, **options: Any) -> Simulation: ...
def simulate(  # type: ignore[misc]
    problem: Workload | Plan | Mapping,
    result: Schedule | OnTrial | None = None,
    *,
    on_trial: OnTrial | None = None,
    **options: Any,
) -> WorkloadSimulation | Simulation:
    """Simulate a workload under its schedule and under run-time policies, or urgent arrivals on a mapping.

    Args:
        problem: A `Workload`, a `Plan` or a `Mapping`. A plan is simulated with the variants that its result chose.
        result: The schedule, as a result or its file. Without one, the problem is first solved with the defaults of
            `solve`. A mapping takes none.
        on_trial: A function that is told how many policies or trials are done, and of how many.
        **options: For a workload or a plan: `noise`, the log-deviation of a random factor on each run's time; `seed`;
            `duration`, the simulated seconds; and `policies`, some of `"plan"`, `"edf"`, `"priority"`, `"fifo"` and
            `"fastest"`. For a mapping: the command's options.

    Returns:
        For a workload or a plan, a `WorkloadSimulation` with each policy's tolerance, misses, responses and ages. If
            there is no schedule, it lacks `plan`, and a note says why. For a mapping, a trial for each load and policy.

    Raises:
        InputError: An option is wrong, the result is for another workload, or the simulation is past a limit.
    """
    if isinstance(problem, Mapping):
        from layerplan.strategies.mapping.arrivals import simulate as simulate_arrivals

        if result is not None and not callable(result):
            raise InputError("a mapping is simulated without a result; leave it out")
        # For a mapping, the second positional argument is `on_trial`.
        return simulate_arrivals(problem, result or on_trial, **options)
    if callable(result):
        raise InputError("the second argument is the workload's result; pass the function as `on_trial`")
    return _simulate_workload(problem, result, checked_settings(problem, options), on_trial)


def checked_settings(problem: Workload | Plan, options: dict[str, Any]) -> Settings:
    """Validate the options of a simulation, and refuse what is past a limit before any time goes into solving."""
    from layerplan.simulation.horizon import horizon_of

    if not isinstance(problem, Workload | Plan):
        raise InputError(f"a {kind_of(problem).name} has no times to simulate; give a workload, a plan or a mapping")
    settings = validated_options(Settings, options)
    if isinstance(problem, Workload):
        horizon_of(problem, settings.duration)
    return settings


def needs_schedule(problem: Workload | Plan, settings: Settings) -> bool:
    """Whether the simulation needs a result: for the `plan` policy, or to know a plan's variants."""
    return "plan" in settings.policies or isinstance(problem, Plan)


def _simulate_workload(
    problem: Workload | Plan, source: Schedule | None, settings: Settings, on_trial: OnTrial | None
) -> WorkloadSimulation:
    from layerplan.simulation.comparison import Comparison
    from layerplan.simulation.horizon import horizon_of

    if source is None and needs_schedule(problem, settings):
        from layerplan.api.solving import solve

        source = cast(Schedule, solve(problem, seed=settings.seed))
    workload, schedule, notes = _workload_and_schedule(problem, source)
    if schedule is None and set(settings.policies) == {"plan"}:
        raise InputError(f"policies: plan is the only one; add another. {notes[0]}")
    horizon = horizon_of(workload, settings.duration)
    comparison = Comparison(workload, schedule, horizon, settings)
    policies = comparison.run(on_trial)
    return WorkloadSimulation(
        problem_hash=problem.content_hash(),
        set=problem.changes,
        unit=workload.unit,
        duration=float(f"{horizon.laps * horizon.hyperperiod / PER_SECOND[workload.unit]:.12g}"),
        noise=settings.noise,
        seed=settings.seed,
        objective_name=schedule.objective_name if schedule else None,
        policies=policies,
        notes=notes + comparison.notes,
    )


def _workload_and_schedule(
    problem: Workload | Plan, source: Schedule | None
) -> tuple[Workload, ScheduleResult | None, list[str]]:
    """The workload to simulate, its schedule if there is one, and any notes on the result."""
    if source is None:
        assert isinstance(problem, Workload)
        return problem, None, []
    result = load_result(problem, source)
    if not isinstance(result, ScheduleResult | PlanResult):
        raise InputError(f"a {result.kind} result holds no schedule; give the result of this workload")
    why = f"The result is {result.status}. {result.reason or ''}".strip()
    notes = []
    if result.problem_hash not in (None, problem.content_hash()):
        notes.append(f"The result was made for a different workload.{advice_on_changes(problem, result.set)}")
    if isinstance(problem, Workload):
        if result.tasks is None:
            return problem, None, [f"There is no schedule, so plan is left out. {why}", *notes]
        return problem, result if isinstance(result, ScheduleResult) else ScheduleResult(tasks=result.tasks), notes
    if not isinstance(result, PlanResult) or result.tasks is None:
        raise InputError(f"the result chooses no variants, so there is nothing to simulate. {why}")
    verdict = check(problem, result)
    if verdict.objective is None:
        raise InputError(f"the result is not an answer for this plan ({verdict.violations[0]})")
    return problem.workload(result.choice or {}), ScheduleResult(tasks=result.tasks), notes
