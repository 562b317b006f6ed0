"""Checking a pruned model against the user's limits on accuracy, latency, parameters and FLOPs.

A step is one model that the pruning search made and measured.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from layerplan.compression.pruning.records import PruningLimits, SearchStep


@dataclass(frozen=True)
class PruningConstraints:
    """The user's limits as absolute values. A drop or a speed-up is relative to `reference`, the unpruned model."""

    limits: PruningLimits
    reference: SearchStep

    @property
    def floor(self) -> float:
        """The least accuracy that a model may have."""
        given = self.limits.min_accuracy
        return round(self.reference.accuracy - self.limits.max_drop, 12) if given is None else given

    @property
    def latency_ms(self) -> float | None:
        """The tighter of the latency limit and the one that the least speed-up implies, or None."""
        by_speedup = self.limits.min_speedup and self.reference.latency_ms / self.limits.min_speedup
        return min(filter(None, [self.limits.max_latency, by_speedup]), default=None)

    def excesses(self, latency_ms: float, parameters: int, flops: int) -> dict[str, float]:
        """Each cost that is over its limit, as a message and the fraction by which it is over."""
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

    def accurate(self, step: SearchStep) -> bool:
        """Whether a model reaches the accuracy floor."""
        return step.accuracy >= self.floor

    def shortfall(self, step: SearchStep) -> float:
        """How far a model is under the accuracy floor, as a multiple of the drop that is allowed."""
        # At least 1% of the floor, and never zero, so that there is a scale even where no drop is allowed.
        allowed = max(self.reference.accuracy - self.floor, abs(self.floor) / 100) or 1
        return (self.floor - step.accuracy) / allowed

    def misses(self, step: SearchStep) -> dict[str, float]:
        """Each limit that a model violates, as a message and the violation's relative size. Empty if it is feasible."""
        misses = self.excesses(step.latency_ms, step.parameters, step.flops)
        if self.accurate(step):
            return misses
        message = f"accuracy {step.accuracy:.4g} is under the floor of {self.floor:.4g}"
        return {message: self.shortfall(step)} | misses

    def best(self, steps: Sequence[SearchStep]) -> SearchStep:
        """The fastest model within the limits, or else the one whose violations sum to the least."""
        return min(steps, key=lambda step: (sum(self.misses(step).values()), step.latency_ms))
