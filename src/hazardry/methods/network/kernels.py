"""A network with two hidden layers, the gradient of its likelihood, and two ways to follow that.

Its weights are one vector. The first input and the first unit of each layer are always 1, and carry the
biases. The outputs multiply functions of time, so one pass through the network gives a row's whole curve.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...arrays import Bools, Floats, vector_kernel
from ...fitting.likelihood import rate_derivatives
from ..terms.links import relative_rates

Reals = NDArray[np.floating[Any]]  # single precision in training, and double in prediction
_ONE, _HALF = np.float32(1.0), np.float32(0.5)
_LANGEVIN_MOMENTUM, _NEWTON_MOMENTUM = np.float32(0.9), np.float32(0.8)
_MEMORY = 100  # steps over which the squares of gradients are averaged
_STRIDE = 7919  # a prime, so that successive steps take unrelated noise
_LONGEST_STEP = 0.01  # the mean square by which a Newton step may change the log hazard


class Shape(NamedTuple):
    inputs: int
    width: int
    outputs: int

    @property
    def size(self) -> int:
        return self.width * (self.inputs + self.width + self.outputs)


class Rows(NamedTuple):
    """What training needs. Rows are in a random order, so any run of them is a batch."""

    inputs: Reals
    start: Floats
    lower: Floats
    stop: Floats
    event: Bools
    weight: Floats
    edges: Floats
    times: Reals  # (outputs, cells)
    log_levels: Reals  # by cell


@vector_kernel
def layers(weights: Reals, shape: Shape) -> tuple[Reals, Reals, Reals]:
    first, second = shape.inputs * shape.width, (shape.inputs + shape.width) * shape.width
    return (
        weights[:first].reshape(shape.inputs, shape.width),
        weights[first:second].reshape(shape.width, shape.width),
        weights[second:].reshape(shape.width, shape.outputs),
    )


@vector_kernel
def _activate(units: Reals) -> Reals:
    """A smooth ramp, in place. Returns its slopes."""
    slopes = np.empty_like(units)
    values, flat = units.reshape(-1), slopes.reshape(-1)
    for i in range(len(values)):
        scale = _ONE / np.sqrt(_ONE + values[i] * values[i])
        half = _HALF * values[i] * scale
        values[i], flat[i] = values[i] * (_HALF + half), _HALF + half + half * scale * scale
    for i in range(len(units)):
        units[i, 0], slopes[i, 0] = 1, 0
    return slopes


@vector_kernel
def forward(weights: Reals, shape: Shape, inputs: Reals) -> tuple[Reals, Reals, Reals, Reals, Reals]:
    """The outputs, and then each hidden layer's values and slopes."""
    into_first, into_second, into_outputs = layers(weights, shape)
    first = np.dot(inputs, into_first)
    first_slopes = _activate(first)
    second = np.dot(first, into_second)
    second_slopes = _activate(second)
    return np.dot(second, into_outputs), first, first_slopes, second, second_slopes


@vector_kernel
def backward(weights: Reals, shape: Shape, top: Reals, first: Reals, second: Reals) -> tuple[Reals, Reals]:
    """From derivatives in the outputs to those in each hidden layer. It writes over the layers' slopes."""
    _, into_second, into_outputs = layers(weights, shape)
    _scale(second, np.dot(top, into_outputs.T))
    _scale(first, np.dot(second, into_second.T))
    return first, second


@vector_kernel
def _scale(values: Reals, factors: Reals) -> None:
    flat, by = values.reshape(-1), factors.reshape(-1)
    for i in range(len(flat)):
        flat[i] *= by[i]


@vector_kernel
def gradient(weights: Reals, shape: Shape, rows: Rows, first: int, last: int, result: Reals) -> None:
    """Of the log-likelihood of the rows from `first` up to `last`, written into `result`."""
    inputs = rows.inputs[first:last]
    outputs, low, low_slopes, high, high_slopes = forward(weights, shape, inputs)
    predictor = np.dot(outputs, rows.times)
    for i in range(len(predictor)):
        for c in range(len(rows.log_levels)):
            predictor[i, c] += rows.log_levels[c]
    _, score, _ = rate_derivatives(
        relative_rates(predictor, False),
        rows.edges,
        rows.start[first:last],
        rows.lower[first:last],
        rows.stop[first:last],
        rows.event[first:last],
        rows.weight[first:last],
        np.zeros((0, 0)),
    )
    top = np.dot(score, rows.times.T)
    at_low, at_high = backward(weights, shape, top, low_slopes, high_slopes)
    into_first, into_second, into_outputs = layers(result, shape)
    np.dot(inputs.T, at_low, into_first)
    np.dot(low.T, at_high, into_second)
    np.dot(high.T, top, into_outputs)


@vector_kernel
def _batch_gradient(weights: Reals, shape: Shape, rows: Rows, batch: int, step: int, result: Reals) -> None:
    """An estimate of the gradient on all rows, from each batch in turn."""
    count = len(rows.stop)
    batches = max(count // batch, 1)
    turn = step % batches
    gradient(weights, shape, rows, turn * count // batches, (turn + 1) * count // batches, result)
    for i in range(len(result)):
        result[i] *= np.float32(batches)


@vector_kernel
def wander(
    state: Reals, shape: Shape, rows: Rows, precision: Reals, noise: Reals, pace: tuple[int, int, int, float]
) -> Reals:
    """Langevin steps, which leave the weights distributed about as their posterior is. Returns their mean.

    `state` holds the weights, their speeds and their gradients' mean squares. `pace` is the first step's
    number, how many to take, the rows of a batch and the size of a step.
    """
    (begin, steps, batch, size), weights, speed, squares = pace, state[0], state[1], state[2]
    slope, mean, rate = np.empty_like(weights), np.zeros_like(weights), np.float32(size)
    friction = _ONE - _LANGEVIN_MOMENTUM
    for step in range(begin, begin + steps):
        _batch_gradient(weights, shape, rows, batch, step, slope)
        kicks = noise[step * _STRIDE % (len(noise) - len(weights)) :]
        share = np.float32(1 / min(step + 1, _MEMORY))
        for i in range(len(weights)):
            squares[i] += share * (slope[i] * slope[i] - squares[i])
            reach = rate / (np.sqrt(squares[i]) + np.sqrt(precision[i]) + _HALF * rate * precision[i])
            push = reach * (slope[i] - precision[i] * weights[i]) + np.sqrt(reach + reach) * kicks[i]
            speed[i] = _LANGEVIN_MOMENTUM * speed[i] + friction * push
            weights[i] += speed[i]
            mean[i] += weights[i] / np.float32(steps)
    return np.asarray(mean)


@vector_kernel
def descend(
    weights: Reals,
    shape: Shape,
    rows: Rows,
    precision: Reals,
    inverse: Reals,
    pace: tuple[int, int, int, float],
) -> Reals:
    """Short Newton steps on batches, with a fixed `inverse` information. Returns the mean of the later."""
    begin, steps, batch, size = pace
    weights, longest = weights.copy(), _LONGEST_STEP * (rows.weight * rows.event).sum()
    slope, speed, mean = np.empty_like(weights), np.zeros_like(weights), np.zeros_like(weights)
    for step in range(steps):
        _batch_gradient(weights, shape, rows, batch, begin + step, slope)
        for i in range(len(weights)):
            slope[i] -= precision[i] * weights[i]
        move = np.dot(inverse, slope)
        length = np.float32(min(size, np.sqrt(longest / (np.dot(move, slope) + 1e-30))))
        share = np.float32(2 * (step + 1) / (steps * (steps + 1)))
        for i in range(len(weights)):
            speed[i] = _NEWTON_MOMENTUM * speed[i] + (_ONE - _NEWTON_MOMENTUM) * length * move[i]
            weights[i] += speed[i]
            mean[i] += share * weights[i]
    return mean
