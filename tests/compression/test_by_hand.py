"""Importances, losses, suppression and mAP, on cases worked by hand."""

import math
from pathlib import Path

import numpy as np
import pytest
import torch
import torch_pruning
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from layerplan.compression import EntropyImportance, Tuning
from layerplan.compression.data.images import Frame
from layerplan.compression.data.samples import Sample
from layerplan.compression.detectors import losses
from layerplan.compression.detectors.csp_pan import assigned
from layerplan.compression.detectors.design import fit_anchors
from layerplan.compression.detectors.quality import quality_of
from layerplan.compression.detectors.suppression import Predictions, suppressed
from layerplan.compression.pruning.importance import entropy, independence

LN2, LN3 = math.log(2), math.log(3)


def entropy_of(*shares):
    return -sum(share * math.log(share) for share in shares)


def test_entropy():
    # Kernels (0, 0), (3, 4) and (6, 8) are 5, 5 and 10 apart: informations 15, 10 and 15 of 40.
    spread = [[0.0, 0.0], [3.0, 4.0], [6.0, 8.0]]
    # One stands 5 from two equal ones: 5, 5 and 10 of 20.
    lopsided = [[1.0, 1.0], [1.0, 1.0], [4.0, 5.0]]
    found = entropy(torch.tensor([spread, lopsided, [[0.3, 0.7]] * 3]))
    assert found.tolist() == pytest.approx([entropy_of(3 / 8, 1 / 4, 3 / 8), 1.5 * LN2, 0])


@given(st.lists(st.integers(-9, 9), min_size=2, max_size=12))
def test_the_sorted_sums_of_pointwise_kernels_equal_the_pairwise_ones(values):
    single = torch.tensor([values], dtype=torch.float32)[..., None]
    padded = torch.cat([single, torch.zeros_like(single)], 2)
    assert entropy(single).item() == pytest.approx(entropy(padded).item(), abs=1e-5)


FILTERS = torch.tensor([[0.0, 0.0, 0.0], [3.0, 4.0, 0.0], [6.0, 8.0, 0.0]])


def test_importance_is_a_weighted_sum_of_scaled_parts():
    assert independence(FILTERS).tolist() == [15, 10, 15]
    # The kernels 3, 4, 0 have informations 4, 5, 7, and doubling them changes no share. Entropies are 0, h, h.
    assert entropy(FILTERS).tolist() == pytest.approx([0, *[entropy_of(4 / 16, 5 / 16, 7 / 16)] * 2])
    # Over their means: entropy 0, 1.5, 1.5, and independence 1.125, 0.75, 1.125.
    assert EntropyImportance(0.5, "mean", True).of_filters(FILTERS).tolist() == pytest.approx([0.5625, 1.125, 1.3125])
    # From 0 to 1: entropy 0, 1, 1, and independence 1, 0, 1.
    assert EntropyImportance(0.25, "range", True).of_filters(FILTERS).tolist() == pytest.approx([0.75, 0.25, 1])
    # By default low entropy is good, so it is mirrored about its mean: 2, 0.5, 0.5, with a weight of a quarter.
    assert EntropyImportance().of_filters(FILTERS).tolist() == pytest.approx([1.34375, 0.6875, 0.96875])
    low = EntropyImportance(0.25, "range", high_entropy_stays=False)
    assert low.of_filters(FILTERS).tolist() == pytest.approx([1, 0, 0.75], abs=1e-6)


def test_a_depthwise_filter_has_only_its_independence():
    assert EntropyImportance(0.9, "mean").of_filters(FILTERS[:, None]).tolist() == pytest.approx([1.125, 0.75, 1.125])


def test_it_is_an_importance_for_torch_prunings_own_pruner():
    model = nn.Sequential(nn.Linear(3, 3, bias=False), nn.Linear(3, 2))
    model[0].weight.data = FILTERS.clone()
    importance = EntropyImportance(0.25, "range", True)
    torch_pruning.pruner.BasePruner(
        model, torch.ones(1, 3), importance, pruning_ratio=0.3, ignored_layers=[model[1]]
    ).step()
    assert model[0].weight.tolist() == FILTERS[[0, 2]].tolist()


def test_quality_focal_loss():
    # Scores 0.5, 0.75 and 0.75 against the qualities 1, 0.25 and 0.75.
    found = losses.quality_focal(torch.tensor([0, LN3, LN3]), torch.tensor([1, 0.25, 0.75]))
    second = -(0.5**2) * (0.75 * math.log(0.25) + 0.25 * math.log(0.75))
    assert found.tolist() == pytest.approx([0.25 * LN2, second, 0], abs=1e-6)


def test_mining_takes_the_three_hardest_negatives_for_a_positive():
    # With odds k to 1 for the object, a negative costs ln(k + 1). The positive, at even odds, costs ln 2.
    odds = torch.tensor([1.0, 1, 2, 3, 4, 5]).log()
    logits = torch.stack([torch.zeros(6), odds])[None]
    one = losses.mined_cross_entropy(logits, torch.tensor([[1, 0, 0, 0, 0, 0]]))
    assert one.item() == pytest.approx(math.log(2 * 6 * 5 * 4))
    assert losses.mined_cross_entropy(logits, torch.zeros(1, 6).long()).item() == pytest.approx(math.log(6 * 5 * 4))


def test_the_two_stream_term_and_its_refinement():
    # Over classes, box 0 has 3/4, 1/4 and box 1 has 1/2, 1/2. Over boxes, class 0 has 3/4, 1/4 and class 1 1/2, 1/2.
    logits, present = torch.tensor([[[LN3, 0], [0, 0]]]), torch.tensor([[1.0, 0.0]])
    loss, scores = losses.two_stream(logits, logits, present)
    assert scores.flatten().tolist() == pytest.approx([9 / 16, 1 / 8, 1 / 8, 1 / 4])
    assert loss.item() == pytest.approx(-(math.log(11 / 16) + math.log(1 - 3 / 8)) / 2)
    # Box 0 tops the present class, which it gives 1/2. Box 1 is apart, and gives the background 1/3.
    boxes, refined = torch.tensor([[0.0, 0, 2, 2], [5, 5, 7, 7]]), torch.tensor([[0, 0], [LN2, 0], [0, 0]])
    assert losses.refinement(refined, scores[0], boxes, present[0]).item() == pytest.approx(9 / 16 * (LN2 + LN3) / 2)
    assert losses.refinement(refined, scores[0], boxes, torch.zeros(2)).item() == 0


def test_an_anchor_learns_the_object_that_it_overlaps_most():
    anchors = torch.tensor([[0.0, 0, 4, 4], [3, 0, 7, 4], [20, 20, 24, 24]])
    matched, owner = assigned(torch.tensor([[4.0, 0, 8, 4], [0, 0, 4, 4]]), anchors)
    assert (matched.tolist(), owner.tolist()) == ([0, 1], [1, 0])


def test_anchors_are_the_medians_of_their_clusters():
    shapes = np.array([[9, 10], [10, 10], [12, 10], [50, 20], [52, 22], [60, 24]], float)
    assert fit_anchors(shapes, 2).tolist() == [[10, 10], [52, 22]]


def test_weighted_suppression():
    corners = np.array([[0, 0, 10, 10], [0, 0, 10, 8], [20, 20, 30, 30]], np.float32).T
    scores = np.array([[0.8, 0.5, 0.6], [0.0, 0.3, 0.1]], np.float32)
    plain = suppressed(corners, scores, 0.2, weighted=False)
    assert plain.boxes.tolist() == [[0, 0, 10, 10], [20, 20, 30, 30], [0, 0, 10, 8]]
    assert plain.labels.tolist() == [0, 0, 1]
    # The weights are 0.8 × 1 and 0.5 × 0.8, so the lower edge is (0.8 × 10 + 0.4 × 8) / 1.2.
    assert suppressed(corners, scores, 0.2, weighted=True).boxes[0].tolist() == pytest.approx([0, 0, 10, 28 / 3])
    assert suppressed(corners, scores, 0.9, weighted=True).boxes.shape == (0, 4)


def test_letterboxing_pads_least_and_boxes_come_back():
    assert Frame.least_padding(160, 640 / 480, 32) == (160, 128, True)
    assert Frame.least_padding(300, 1 / 3, 32) == (128, 320, True)
    frame, box = Frame(160, 128, True), np.array([[40, 80, 640, 480]], np.float32)
    assert frame.inward(box, (640, 480)).tolist() == [[10, 24, 160, 124]]
    assert frame.outward(frame.inward(box, (640, 480)), (640, 480)).tolist() == box.tolist()


def test_precision_recall_and_map():
    boxes = np.array([[0, 0, 10, 10], [20, 0, 30, 10], [40, 0, 50, 10], [70, 0, 80, 10]], np.float32)
    sample = Sample(Path("a"), "", (99, 99), boxes[:3], np.zeros(3, int), np.array([False, False, True]))
    # A hit, an ignored object, a false alarm and a faint hit: precision 1 up to recall 0.5, and then 2/3.
    found = Predictions(boxes[[0, 2, 3, 1]], np.array([0.9, 0.8, 0.7, 0.1]), np.zeros(4, int))
    quality = quality_of([found], [sample])
    assert (quality.precision, quality.recall, quality.map) == (0.5, 0.5, round((51 + 50 * 2 / 3) / 101, 4))
    assert quality_of([Predictions(boxes[:0], np.zeros(0), np.zeros(0, int))], [sample]).map == 0


def test_a_tuning_ends_by_count_or_in_time():
    rates = [rate for _, rate in Tuning(2, rate=0.5).over("ab")]
    assert rates == pytest.approx([0.05, 0.25 * (1 + 0.5**0.5), 0.25, 0.25 * (1 - 0.5**0.5)])
    assert len(list(Tuning(2, done=0.5).over("ab"))) == 2
    taken = []
    for batch, _ in Tuning(100, seconds=10, now=lambda: 3 * len(taken)).over("ab"):
        taken.append(batch)
    assert taken == ["a", "b", "a"]  # a fourth would end at 12
