"""A message about an unknown key, option or solver lists all the valid ones."""

import importlib
import pkgutil

import pytest

import layerplan
from layerplan.api.kinds import KINDS
from layerplan.core.errors import InputError, unknown
from layerplan.core.fields import Data
from layerplan.core.validation import validated, validated_options
from support.workloads import document, task

UNLIKE_ANY = "zzzz"


def descendants(model):
    return {model}.union(*map(descendants, model.__subclasses__()))


def test_an_unknown_key_on_a_task_lists_every_key():
    with pytest.raises(InputError) as refusal:
        validated(layerplan.Workload, document(task("a", 10, {"gpu": 1}, zzz=1)))
    assert str(refusal.value).endswith(", ".join(f'"{key}"' for key in layerplan.Task.model_fields))


@pytest.mark.slow
def test_every_set_of_keys_and_options_is_listed_whole():
    for package in "core", "instances", "strategies", "runtime.governor":
        root = importlib.import_module(f"layerplan.{package}")
        for module in pkgutil.walk_packages(root.__path__, f"{root.__name__}."):
            importlib.import_module(module.name)
    assert max(len(model.model_fields) for model in descendants(Data)) > 12
    for model in descendants(Data):
        with pytest.raises(InputError) as refusal:
            validated_options(model, {UNLIKE_ANY: 1})
        assert [key for key in model.model_fields if f'"{key}"' not in str(refusal.value)] == []


@pytest.mark.parametrize("kind", KINDS)
def test_an_unknown_solver_lists_every_solver(kind):
    with pytest.raises(InputError) as refusal:
        layerplan.solve(KINDS[kind].pipeline.sample(), UNLIKE_ANY)
    assert str(refusal.value).endswith(", ".join(f'"{name}"' for name in KINDS[kind].solver_modules))


def test_thousands_of_the_users_own_names_are_cut_short():
    assert unknown("element", UNLIKE_ANY, map(str, range(5000))).endswith('"10", "11" and 4988 more')
