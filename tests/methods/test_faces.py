from itertools import combinations, product

import numpy as np
import pytest
import sympy
from scipy import stats

import hazardry as hz

MASS = 2.5
NINE = [0.1, 0.2, 0.5, 0.5, 0.5, 0.8, 0.8, 1.1, 1.1], [0, 0, 1, 1, 1, 0, 0, 1, 1]


def formula_1(c):
    def survival(t, order):
        result, later = sympy.gamma(MASS) / sympy.gamma(MASS + sum(c)), 0
        for i in reversed(order):
            alpha = MASS * sympy.exp(-t[i])
            result *= sympy.gamma(alpha + later + c[i]) / sympy.gamma(alpha + later)
            later += c[i]
        return result

    return survival


def samples(n):
    """Every pattern of ties and censoring, a censoring tied with an event included."""
    for moves, event in product(product((0, 1), repeat=n - 1), product((0, 1), repeat=n)):
        yield 0.25 * np.cumsum([1, *moves])[::-1], event


def test_decomposition():
    pattern = hz.decompose([3.0, 1.0, 3.0, 3.0, 2.0, 2.0], [1, 1, 0, 1, 0, 0])
    assert [block.tolist() for block in pattern.blocks] == [[1], [4], [5], [0, 3], [2]]
    assert pattern.censored.tolist() == [False, True, True, False, True]
    assert pattern.times.tolist() == [1, 2, 2, 3, 3]
    assert pattern.dimension == 2


def test_theorem_2_1_on_formula_1_is_theorem_3_1():
    law, c = hz.CoxDirichletLaw(MASS, stats.expon()), [0.5, 2.25, 1.125]
    for time, event in samples(3):
        density = hz.face_density(formula_1(c), time, event)
        assert np.log(density.value) == pytest.approx(law.log_density(time, event, c), abs=1e-12)


def test_the_nine_variable_example_has_the_corrected_terms():
    c = [0.5, 1.25, 2.0, 0.75, 1.5, 1.0, 0.25, 3.0, 0.625]
    density = hz.face_density(formula_1(c), *NINE)

    def printed(positions):
        return "".join(str(position + 1) for position in positions)

    assert [(term.sign, printed(term.ranks), printed(term.order)) for term in density.terms] == [
        (-1, "38", "125436798"),
        (+1, "39", "125436789"),
        (+1, "48", "124536798"),
        (-1, "49", "124536789"),
        (+1, "48", "123546798"),
        (-1, "49", "123546789"),
        (-1, "58", "123456798"),
        (+1, "59", "123456789"),
    ]
    expected = hz.CoxDirichletLaw(MASS, stats.expon()).log_density(*NINE, c)
    assert np.log(float(density)) == pytest.approx(expected, abs=1e-12)
    assert sum(density.term_values) == pytest.approx(density.value)


def test_terms_that_cancel_past_float64_still_add_up():
    time, event, c = [0.5] * 5 + [1.0], [1] * 5 + [0], [1.0] * 5 + [10_000.0]
    expected = hz.CoxDirichletLaw(MASS, stats.expon()).log_density(time, event, c)
    assert np.log(hz.face_density(formula_1(c), time, event).value) == pytest.approx(expected, abs=1e-10)


def test_marshall_olkin_has_its_closed_form():
    t = sympy.symbols("t:3", positive=True)
    shocks = {B: sympy.Symbol(f"r{B}") for size in (1, 2, 3) for B in combinations(range(3), size)}
    survival = sympy.exp(-sum(rate * sympy.Max(*(t[i] for i in B)) for B, rate in shocks.items()))
    for time, event in samples(3):
        density = hz.face_density(survival, time, event, symbols=t)
        point = {symbol: sympy.Rational(value) for symbol, value in zip(t, time, strict=True)}
        expected, living = survival.subs(point), {0, 1, 2}
        for block, censored in zip(density.pattern.blocks, density.pattern.censored, strict=True):
            if not censored:
                expected *= sum(rate for B, rate in shocks.items() if living & set(B) == set(block))
            living -= set(block)
        assert sympy.expand(density.expression.subs(point) - expected) == 0


@pytest.mark.parametrize(
    "larger",
    [
        lambda a, b: sympy.Max(a, b),
        lambda a, b: a + b - sympy.Min(a, b),
        lambda a, b: 0.5 * (a + b + abs(a - b)),
        lambda a, b: sympy.Piecewise((a, a > b), (b, True)),
        lambda a, b: b + (a - b) * sympy.Heaviside(a - b),
    ],
)
def test_every_way_to_write_a_branch(larger):
    density = hz.face_density(lambda t: sympy.exp(-t[0] - t[1] - 2 * larger(*t)), [0.3, 0.3])
    assert density.value == pytest.approx(2 * np.exp(-1.2))


def test_refusals():
    x, y, rate = sympy.symbols("x y rate")
    with pytest.raises(hz.InputError, match="at most 10 events"):
        hz.face_density(formula_1([1] * 40), np.ones(40))
    with pytest.raises(hz.InputError, match="symbols="):
        hz.face_density(sympy.exp(-x), [1.0])
    with pytest.raises(hz.InputError, match="SymPy expression, not str"):
        hz.face_density("exp(-x)", [1.0], symbols=[x])
    with pytest.raises(hz.InputError, match="2 different"):
        hz.face_density(sympy.exp(-x - y), [1.0, 2.0], symbols=[x])
    with pytest.raises(hz.InputError, match="still has the symbols rate"):
        float(hz.face_density(sympy.exp(-rate * x), [1.0], symbols=[x]))
    with pytest.raises(hz.InputError, match="not a time"):
        hz.face_density(sympy.exp(-sympy.Max(rate, x)), [1.0], symbols=[x])
