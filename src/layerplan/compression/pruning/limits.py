"""A model against the user's limits."""

from collections.abc import Sequence
from dataclasses import dataclass

from layerplan.compression.pruning.records import Limits, Step


@dataclass(frozen=True)
class Bar:
    """The limits, once the reference is known."""

    limits: Limits
    reference: Step

    @property
    def floor(self) -> float:
        given = self.limits.min_accuracy
        return round(self.reference.accuracy - self.limits.max_drop, 12) if given is None else given

    @property
    def latency_ms(self) -> float | None:
        by_speedup = self.limits.min_speedup and self.reference.latency_ms / self.limits.min_speedup
        return min(filter(None, [self.limits.max_latency, by_speedup]), default=None)

    def excesses(self, latency_ms: float, parameters: int, flops: int) -> dict[str, float]:
        """Each cost that is over its limit, in words, and by what share."""
        costs = [
            (f"latency {latency_ms:.3g} ms is over {self.latency_ms or 0:.3g} ms", latency_ms, self.latency_ms),
            (
                f"{parameters:,} parameters are over {self.limits.max_parameters or 0:,.0f}",
                parameters,
                self.limits.max_parameters,
            ),
            (f"{flops:,} FLOPs are over {self.limits.max_flops or 0:,.0f}", flops, self.limits.max_flops),
        ]
        return {words: cost / limit - 1 for words, cost, limit in costs if limit and cost > limit}

    def accurate(self, step: Step) -> bool:
        return step.accuracy >= self.floor

    def shortfall(self, step: Step) -> float:
        """How far it is under the floor, as a share of the drop that is allowed."""
        allowed = max(self.reference.accuracy - self.floor, abs(self.floor) / 100) or 1
        return (self.floor - step.accuracy) / allowed

    def misses(self, step: Step) -> dict[str, float]:
        misses = self.excesses(step.latency_ms, step.parameters, step.flops)
        if not self.accurate(step):
            return {
                f"accuracy {step.accuracy:.4g} is under the floor of {self.floor:.4g}": self.shortfall(step)
            } | misses
        return misses

    def best(self, steps: Sequence[Step]) -> Step:
        """The fastest that passes, or else the one whose misses sum to the least."""
        return min(steps, key=lambda step: (sum(self.misses(step).values()), step.latency_ms))
