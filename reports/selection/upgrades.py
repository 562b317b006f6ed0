"""The variants that score more than the chosen ones, and the budgets that stand in their way.

A budget is a resource's capacity. A pick is one task with its chosen variant and the scores of all its variants.
"""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from layerplan.core.errors import quoted
from layerplan.instances.selection.problem import Scoring, Variant
from layerplan.instances.selection.scoring import dominated_by
from layerplan.reports.parts import Cell, Table, joined, shown
from layerplan.reports.selection.picks import Pick, Usage

MOST_ROWS = 2_000
"""The most upgrades that a table lists."""


class Upgrade(NamedTuple):
    """A better variant for one task, with all other tasks as they are chosen."""

    task: str
    variant: Variant
    gain: float
    """How much the total score would rise."""
    exceeded: list[Usage]
    """The resources of which there would be too little."""

    def shortage(self) -> str:
        """Say which budgets it breaks."""
        needs = [
            f"{shown(use.used)} of {quoted(use.resource)}, which has {shown(use.capacity)}" for use in self.exceeded
        ]
        return f"It would take {', and '.join(needs)}."


def upgrades_of(picks: list[Pick], usages: list[Usage], scoring: Scoring) -> list[Upgrade]:
    """List each variant that scores more than its task's chosen one and is not ruled out, the largest gain first."""
    by_resource = {usage.resource: usage for usage in usages}
    found = []
    for pick in picks:
        for variant, score in zip(pick.task.variants, pick.scores, strict=True):
            if score <= pick.score or dominated_by(variant, pick.task, scoring):
                continue
            after = [
                usage._replace(used=usage.used - pick.variant.uses.get(resource, 0.0) + amount)
                for resource, amount in variant.uses.items()
                if (usage := by_resource.get(resource))
            ]
            exceeded = [usage for usage in after if usage.is_exceeded]
            found.append(Upgrade(pick.task.name, variant, pick.task.weight * (score - pick.score), exceeded))
    return sorted(found, key=lambda upgrade: -upgrade.gain)


def blocked_by(upgrades: list[Upgrade]) -> Counter[str]:
    """How many of the upgrades each resource is too small for."""
    return Counter(usage.resource for upgrade in upgrades for usage in upgrade.exceeded)


def binding_sentence(upgrades: list[Upgrade]) -> str:
    """Name the budget that blocks most upgrades, or all that tie for that."""
    if not upgrades:
        return "No budget binds, since every task has its best variant."
    blocked = blocked_by(upgrades)
    if not blocked:
        return "No budget binds: there is room for a better variant."
    most = max(blocked.values())
    binding = [quoted(resource) for resource, count in blocked.items() if count == most]
    share = "every better variant" if most == len(upgrades) else f"{most:,} of the {len(upgrades):,} better variants"
    if len(binding) == 1:
        return f"The budget that binds is {binding[0]}, which is too small for {share}."
    return f"The budgets that bind are {joined(binding)}, each too small for {share}."


def upgrade_tables(upgrades: list[Upgrade], why: Callable[[Upgrade], str], remark: str = "") -> list[Table]:
    """The table of the upgrades, or none if there are none. `why` explains one that breaks no budget."""
    rows: list[list[Cell]] = [
        [upgrade.task, upgrade.variant.name, upgrade.gain, upgrade.shortage() if upgrade.exceeded else why(upgrade)]
        for upgrade in upgrades[:MOST_ROWS]
    ]
    caption = f"Each row tries one better variant, with the other tasks as chosen. {remark}".rstrip()
    if len(upgrades) > MOST_ROWS:
        caption += f" These are the {MOST_ROWS:,} largest gains of {len(upgrades):,}."
    columns = ["task", "variant", "gain in score", "why it lost"]
    return [Table("Why each better variant lost", columns, rows, caption, ends_in_text=True)] if rows else []
