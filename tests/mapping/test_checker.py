import pytest

import layerplan
from support.mappings import mapping

PROBLEM = mapping(
    "pq qr rs st",
    "ab2 bc",
    [{"name": "p", "supports": ["pool"]}, "q", "r", "s", "t", {"name": "u", "temperature": 95}],
    [{"name": "a", "needs": "conv"}, "b", "c"],
    max_hops=2,
    running=[{"name": "low", "slack": 0.5, "elements": ["s", "t"]}],
)


def check(elements, problem=PROBLEM):
    return layerplan.check(problem, {"placement": dict(zip("abcd", elements, strict=False))})


def test_the_cost_is_recomputed():
    verdict = check("sqp")
    assert (verdict.valid, verdict.objective) == (True, 2 * 2 + 1 + 10)


@pytest.mark.parametrize(
    ("elements", "violation"),
    [
        ("qr", 'assignment: node "c" has no element'),
        ("qrsp", 'assignment: unknown node "d"'),
        ("qrx", 'assignment: node "c" is on an unknown element "x"'),
        ("qrq", 'sharing: "q" holds "a", "c"'),
        ("pqr", 'support: "p" holds "a", but does not support "conv"'),
        ("qru", 'heat: "u" holds "c", but is at 95 degrees'),
        ("qru", 'to "c" on "u" has no path'),
        ("rqt", "takes 3 hops, and the limit is 2"),
        ("rst", 'slack: "low" loses 2 of its 2 elements, and can spare 1'),
    ],
)
def test_each_broken_rule_is_named(elements, violation):
    assert any(violation in found for found in check(elements).violations)


def test_an_equal_priority_cannot_be_preempted():
    problem = mapping("pq", "ab", priority=0, running=[{"name": "peer", "slack": 1, "elements": ["p"]}])
    assert check("pq", problem).violations[0].startswith('priority: "peer"')


def test_earlier_losses_count_against_the_slack():
    problem = mapping("pq qr", "ab", running=[{"name": "low", "slack": 0.5, "elements": ["q", "r"], "lost": 2}])
    assert check("pq", problem).violations == ['slack: "low" loses 3 of its 4 elements, and can spare 2']
    assert layerplan.solve(problem).status == "infeasible"


def test_directions_and_loops_need_their_links():
    assert not check("qp", mapping("", "ab", one_way="pq", max_hops=5)).valid
    assert not check("p", mapping("pq", "aa", max_hops=5)).valid
