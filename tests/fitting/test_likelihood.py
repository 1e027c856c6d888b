"""The one likelihood, against closed forms and finite differences."""

import numpy as np
import pytest

from hazardry.data.block import Block
from hazardry.fitting.likelihood import (
    RowHazards,
    cell_derivatives,
    event_values,
    interval_derivatives,
    time_before_event,
)

EDGES, RATES = np.array([0.0, 1.0, 2.0, 4.0]), np.array([0.2, 0.5, 0.1])
# A row's start, lower bound, stop and event, and its log-likelihood worked by hand.
ROWS = {
    "censored": ((0.0, 3.0, 3.0, False), -0.8),
    "censored, with a recording step": ((0.0, 2.0, 3.0, False), -0.8),
    "exact": ((0.0, 1.5, 1.5, True), -0.45 + np.log(0.5)),
    "exact, on an edge": ((0.0, 2.0, 2.0, True), -0.7 + np.log(0.5)),
    "exact, after late entry": ((0.5, 3.0, 3.0, True), -0.7 + np.log(0.1)),
    "within a cell": ((0.0, 1.2, 1.8, True), -0.3 + np.log((1 - np.exp(-0.3)) / 0.6)),
    "across cells": ((0.0, 0.5, 3.0, True), -0.1 + np.log((1 - np.exp(-0.7)) / 2.5)),
    "left-censored, after late entry": ((0.5, 0.5, 2.0, True), np.log((1 - np.exp(-0.6)) / 1.5)),
}
MASSES = np.array([1e-6, 0.01, 0.0999, 0.1001, 1.0, 30.0])  # on both sides of where a series takes over


def one_row(start, lower, stop, event, weight=1.0):
    start, lower, stop, event, weight = (np.array([each]) for each in (start, lower, stop, event, weight))
    return Block(start, stop, event, weight, np.empty((1, 0)), np.array([True]), lower)


def value(block, rates=RATES):
    return block.weight @ RowHazards.of(rates[None], EDGES, block).log_likelihood(block)


def derivatives(block, rates=RATES):
    return cell_derivatives(rates[None].copy(), EDGES, block, unit=1.0, spanning=True)


def slopes(function, step=1e-5):
    """Of a function of the rates, in the log of each."""
    return np.array([function(RATES * f) - function(RATES / f) for f in np.exp(step * np.eye(3))]) / step / 2


@pytest.mark.parametrize("name", ROWS)
def test_a_row_has_the_likelihood_worked_by_hand(name):
    row, expected = ROWS[name]
    block = one_row(*row, weight=3.0)
    assert value(block) == pytest.approx(3 * expected, rel=1e-12)
    assert derivatives(block).log_likelihood == pytest.approx(3 * expected, rel=1e-12)


@pytest.mark.parametrize("name", ROWS)
def test_score_and_information_match_finite_differences(name):
    block = one_row(*ROWS[name][0], weight=3.0)
    found = derivatives(block)
    np.testing.assert_allclose(found.score[0], slopes(lambda rates: value(block, rates)), atol=1e-8)
    v = found.coupling[0]
    information = np.diag(found.information[0] - v * v.sum()) + np.outer(v, v)
    hessian = slopes(lambda rates: derivatives(block, rates).score[0])
    np.testing.assert_allclose(information, -hessian, atol=1e-8)


@pytest.mark.parametrize("width", [1e-3, 1e-7, 1e-11])
def test_an_exact_time_is_the_limit_of_a_narrow_interval(width):
    exact, narrow = (derivatives(one_row(0.0, 1.5 - each, 1.5, True)) for each in (0.0, width))
    for found, expected in zip(narrow[:3], exact[:3], strict=True):
        np.testing.assert_allclose(found, expected, rtol=0, atol=width)


def test_small_and_large_intervals_match_the_closed_forms():
    chance, odds, widths = -np.expm1(-MASSES), 1 / np.expm1(MASSES), np.full(len(MASSES), 2.0)
    np.testing.assert_allclose(event_values(MASSES / 2, widths), np.log(chance / 2), rtol=1e-12)
    np.testing.assert_allclose(time_before_event(MASSES / 2, widths), 2 * (1 / MASSES - odds), rtol=1e-8)
    expected = np.log(chance), odds, odds * (1 + odds)
    np.testing.assert_allclose(interval_derivatives(MASSES), expected, rtol=1e-10, atol=1e-14)


def test_a_certain_event_costs_nothing_and_keeps_some_information():
    found = derivatives(one_row(0.0, 0.0, 1.0, True), RATES * 1e6)
    assert found.log_likelihood == pytest.approx(0, abs=1e-9)
    assert found.score[0, 0] == pytest.approx(0, abs=1e-9) and found.information[0, 0] > 0.01
