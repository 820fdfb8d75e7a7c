import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import confusion_matrix, pairwise_distances, roc_curve, top_k_accuracy_score

from ftgan.benchmark.recognition.evaluators import Comparisons
from ftgan.benchmark.recognition.scores import Result, score
from ftgan.data.layouts import Photo
from ftgan.data.protocols import Trial
from recognition import metrics
from recognition.search import CHUNK, search
from recognition.search import distances as euclidean
from recognition.thresholds import fit_threshold

seeds = st.integers(0, 10**6).map(np.random.default_rng)


def scored(distances, own, weights=None, threshold=1.0):
    gallery = [Photo(None, "list", str(i), 0) for i in range(distances.shape[1])]
    probes = [Photo(None, "list", str(i), 45) for i in own]
    trial = Trial(gallery, probes, np.ones(len(own)) if weights is None else weights)
    result = Result("r", "m", Comparisons(distances, distances < threshold, np.isinf(distances).all(1)))
    return {row.metric: row for row in score(trial, result)}


@given(seeds)
def test_distances_agree_with_scikit_learn(random):
    a, b = random.normal(size=(2, 7, 16))
    assert np.allclose(euclidean(a, b), pairwise_distances(a, b))


@given(seeds)
def test_roc_agrees_with_scikit_learn(random):
    genuine, impostors = random.normal(0, 1, 30).round(1) + 9, random.normal(1, 1, 200).round(1) + 9
    theirs = roc_curve([1] * 30 + [0] * 200, -np.concatenate([genuine, impostors]), drop_intermediate=False)
    assert np.allclose(metrics.roc(genuine, impostors), theirs[:2])


@given(seeds, st.booleans())
def test_the_benchmarks_rates_agree_with_scikit_learn(random, ties):
    own, weights = random.integers(12, size=40), random.integers(1, 4, size=40)
    same = own[:, None] == np.arange(12)
    distances = random.normal(1.3, 0.2, same.shape) - 0.35 * same
    distances = distances.round(2) if ties else distances
    ours, pair_weights = scored(distances, own, weights), weights.repeat(12)
    rates = confusion_matrix(same.ravel(), distances.ravel() < 1, sample_weight=pair_weights, normalize="true")
    assert [ours["false_accepts"].value, ours["true_accepts"].value] == pytest.approx(rates[:, 1])
    false, true, _ = roc_curve(same.ravel(), -distances.ravel(), sample_weight=pair_weights, drop_intermediate=False)
    assert ours["true_accepts_at_1pct"].value == pytest.approx(true[false <= 0.01].max())
    if not ties:
        theirs = top_k_accuracy_score(own, -distances, k=1, labels=range(12), sample_weight=weights)
        assert ours["rank1"].value == pytest.approx(theirs)


def test_a_missed_face_fails_every_test():
    distances = euclidean(np.array([[np.nan], [5.0]]), np.array([[0.0], [5.0]]))
    values = {name: row.value for name, row in scored(distances, np.array([0, 1])).items()}
    assert values == {
        **dict.fromkeys(["rank1", "rank5", "true_accepts", "true_accepts_at_1pct", "miss_rate"], 0.5),
        "false_accepts": 0,
    }


def test_intervals_count_people_and_not_photos():
    def width(photos_each):
        own = np.arange(8).repeat(photos_each)
        distances = np.where(own[:, None] == np.arange(8), 2.0 * (own[:, None] % 2), 1.0)
        row = scored(distances, own)["rank1"]
        return row.high - row.low

    assert width(1) == width(50) > 0.5


def test_thresholds_from_few_people_hold_for_new_ones():
    random = np.random.default_rng(0)

    def strangers(people):
        faces = random.normal(size=(people, 64)) * random.uniform(0.9, 1.1, (people, 1))
        return euclidean(faces, faces)[np.triu_indices(people, 1)]

    population = strangers(800)
    samples = [strangers(10) for _ in range(200)]
    ours = np.mean([(population < fit_threshold(sample, 10).distance).mean() for sample in samples])
    without_margin = np.mean([(population < np.quantile(sample, 0.01)).mean() for sample in samples])
    assert ours < 0.01 < without_margin
    threshold = fit_threshold(strangers(60), 60)
    assert threshold.at(0.01) == threshold.distance > threshold.at(0.01 / 50) > threshold.at(0.01 / 500)
    assert (population < threshold.at(0.01 / 50)).mean() * 50 < 0.01


def test_search_prefers_an_accepted_face_to_a_nearer_refused_one():
    gallery = [(np.array([[1.0]]), np.array([0])), (np.array([[2.0], [9.0]]), np.array([1, 1]))]
    found = search(np.zeros((2, 1)), np.array([[0.5, 3], [0.5, 0.5]]), gallery)
    assert (found.index.tolist(), found.distance.tolist(), found.accepted.tolist()) == ([1, 0], [2, 1], [True, False])


def test_a_hundred_thousand_embeddings_are_searched_in_bounded_memory():
    def chunk(number):
        return np.random.default_rng(number).random((CHUNK, 512), np.float32), np.zeros(CHUNK, int)

    probes = np.stack([chunk(number)[0][7] for number in (0, 30, 48)])
    tracemalloc.start()
    found = search(probes, np.ones((3, 1)), map(chunk, range(49)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.index.tolist() == [7, 30 * CHUNK + 7, 48 * CHUNK + 7]
    assert peak < 40e6
