"""Small selections, and their optimum by trying every choice in exact arithmetic."""

import itertools
from fractions import Fraction

from layerplan.instances.selection.problem import Selection


def variant(name, score, **uses):
    return {"name": name, "score": score, "uses": uses}


def task(name, *variants, **keys):
    return {"name": name, "variants": list(variants), **keys}


def selection(*tasks, scoring=None, **capacity):
    return Selection.model_validate({"capacity": capacity, "scoring": scoring, "tasks": list(tasks)})


def valid_choices(document):
    """Each choice that meets each min_score and capacity, as (total, smallest share, variants)."""
    tasks = document["tasks"]
    for variants in itertools.product(*(task["variants"] for task in tasks)):
        pairs = list(zip(tasks, variants, strict=True))
        if any(variant["score"] < task.get("min_score", variant["score"]) for task, variant in pairs):
            continue
        if all(
            sum(Fraction(str(variant.get("uses", {}).get(name, 0))) for variant in variants) <= Fraction(str(capacity))
            for name, capacity in document.get("capacity", {}).items()
        ):
            total = sum(task.get("weight", 1) * variant["score"] for task, variant in pairs)
            shares = [variant["score"] / (max(x["score"] for x in task["variants"]) or 1) for task, variant in pairs]
            yield total, min(shares), variants
