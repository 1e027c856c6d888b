"""State probabilities from cumulative transition hazards."""

import numpy as np

from ..arrays import Bools, Floats, Ints, kernel

_SURE_EXIT = 200.0  # a cumulative hazard in one step that leaves nobody behind


def product_integral(initial: Floats, ends: Ints, totals: Floats, is_jump: Bools, last_node: Ints) -> Floats:
    """Probabilities of shape (rows, times, states), from `initial` at the first node.

    `ends` has shape (transitions, 2), from and to. `totals` has shape (rows, nodes + times, transitions): the
    cumulative hazards at the nodes, then at the times, which increase. `is_jump` marks the nodes that end a
    jump, and `last_node` is the last node up to each time. A jump multiplies by I + dA, as Aalen-Johansen
    does, and any other step by exp(dA). A time is reached by a side step, so that it affects no other.
    """
    return _walk(initial, np.ascontiguousarray(ends), np.ascontiguousarray(totals), is_jump, last_node)


@kernel
def _walk(initial: Floats, ends: Ints, totals: Floats, is_jump: Bools, last_node: Ints) -> Floats:
    nodes, states = len(is_jump), len(initial)
    result = np.empty((len(totals), len(last_node), states))
    now, mass, work = np.empty(states), np.empty(len(ends)), np.empty((3, states))
    for i in range(len(totals)):
        node = 0
        for s in range(states):
            now[s] = initial[s]
        for k in range(len(last_node)):
            while node < last_node[k]:
                node += 1
                for e in range(len(ends)):
                    mass[e] = totals[i, node, e] - totals[i, node - 1, e]
                _step(now, mass, ends, is_jump[node], work)
            for s in range(states):
                result[i, k, s] = now[s]
            for e in range(len(ends)):
                mass[e] = totals[i, nodes + k, e] - totals[i, node, e]
            _step(result[i, k], mass, ends, False, work)
    return result


@kernel
def _step(now: Floats, mass: Floats, ends: Ints, jump: bool, work: Floats) -> None:
    """Move `now` on by one step, in place. Every term is non-negative, so no probability can go below 0."""
    states, leaving, term, moved = len(now), work[0], work[1], work[2]
    for s in range(states):
        leaving[s], term[s] = 0.0, now[s]
    for e in range(len(ends)):
        mass[e] = max(mass[e], 0.0)
        leaving[ends[e, 0]] += mass[e]
    most, rate = 1.0 if jump else _SURE_EXIT, 0.0  # a jump cannot move more than everyone
    for e in range(len(ends)):
        if leaving[ends[e, 0]] > most:
            mass[e] *= most / leaving[ends[e, 0]]
    for s in range(states):
        leaving[s] = min(leaving[s], most)
        rate = max(rate, leaving[s])
    if rate == 0:
        return
    # exp(dA) is proportional to the sum over n of (rate I + dA)^n / n!. A jump is one such product alone.
    rate, size, order = 1.0 if jump else rate, 1.0, 0
    while size > 1e-11 or order < rate:
        order += 1
        for s in range(states):
            moved[s] = term[s] * (rate - leaving[s])
        for e in range(len(ends)):
            moved[ends[e, 1]] += term[ends[e, 0]] * mass[e]
        for s in range(states):
            term[s] = moved[s] / order
            now[s] = term[s] if jump else now[s] + term[s]
        size *= 0.0 if jump else rate / order
    total = 0.0
    for s in range(states):
        total += now[s]
    for s in range(states):
        now[s] /= total


@kernel
def running_products(steps: Floats) -> Floats:
    """The identity, then the products of the first 1, 2, ... of these square matrices."""
    count, size = len(steps), steps.shape[1]
    products = np.zeros((count + 1, size, size))
    for a in range(size):
        products[0, a, a] = 1.0
    for k in range(count):
        for a in range(size):
            for b in range(size):
                for c in range(size):
                    products[k + 1, a, c] += products[k, a, b] * steps[k, b, c]
    return products
