import json
from itertools import pairwise, product

import mpmath
import numpy as np
import pytest
from scipy import integrate, special, stats
from support import REFERENCE, reference_data

import hazardry as hz
from hazardry.methods.cox_dirichlet.prior import Base

CASES = json.loads((REFERENCE / "cox_dirichlet.json").read_text())["cases"]
LAW = hz.CoxDirichletLaw(2.0, stats.weibull_min(1.4, scale=1.2))


def assert_logs_close(found, expected):
    np.testing.assert_allclose(found, np.array(expected, dtype=float), rtol=1e-13, atol=1e-10)


def cohort(n, step, seed=0, late=False):
    """Times, events, constraints and entries, with times rounded up to `step`."""
    rng = np.random.default_rng(seed)
    c = np.exp(rng.normal(0, 0.7, n))
    life, end = rng.exponential(1 / c), rng.exponential(3, n)
    time = np.minimum(life, end)
    time = np.ceil(time / step) * step if step else time
    return time, life < end, c, time * rng.uniform(0, 0.9, n) * (rng.random(n) < 0.7) if late else None


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_reference_values(case):
    base = case["base"]
    law = hz.CoxDirichletLaw(base["mass"], stats.weibull_min(base["shape"], scale=base["scale"]))
    data = case["time"], case["event"], case["c"]
    assert_logs_close(law.log_density(*data), case["log_density"])
    assert_logs_close(law.log_survival(case["time"], case["c"]), case["log_joint_survival"])
    new_c, at = ([point[key] for point in case["predictive"]] for key in ("c", "t"))
    for key, inclusive in (("log_survival", False), ("log_survival_left", True)):
        found = law.predictive_log_survival(*data, new_c, at, inclusive=inclusive)
        assert_logs_close(found.diagonal(), [point[key] for point in case["predictive"]])
    expected = [float(point["survival"]) for point in case["predictive"]]
    np.testing.assert_allclose(law.predictive_survival(*data, new_c, at).diagonal(), expected, rtol=1e-9)


@pytest.mark.parametrize("outliving", [0, 3, 50_000, 400_000])
def test_a_tie_of_100_000_equals_the_beta_function(outliving):
    size, mass = 100_000, 2
    event = np.arange(size + outliving) < size
    with mpmath.workdps(40):
        alpha, gamma = mass * mpmath.exp(-1), mpmath.loggamma
        survival = gamma(mass) - gamma(mass + len(event)) + gamma(alpha + len(event)) - gamma(alpha)
        expected = survival + mpmath.log(alpha * mpmath.beta(alpha + outliving, size))
    found = hz.CoxDirichletLaw(mass, stats.expon()).log_density(np.ones(len(event)), event, 1.0)
    assert_logs_close(found, expected)


def test_unit_constraints_give_susarla_van_ryzin():
    time, event, _, _ = cohort(60, 0.1)
    at = np.array([0.05, 0.3, time[event][0], 1.27, 20.0])

    def beyond(t):
        return LAW.mass * LAW.base.sf(t) + np.sum(time > t)

    def estimate(t):
        censored, counts = np.unique(time[~event & (time <= t)], return_counts=True)
        factors = [(beyond(z) + k) / beyond(z) for z, k in zip(censored, counts, strict=True)]
        return beyond(t) / (LAW.mass + len(time)) * np.prod(factors)

    found = LAW.predictive_survival(time, event, 1.0, [1.0], at)[0]
    np.testing.assert_allclose(found, [estimate(t) for t in at], rtol=1e-11)


@pytest.mark.parametrize("late", [False, True])
def test_a_vanishing_mass_gives_kaplan_meier(late):
    women = reference_data("channing").query("gender == 2 and age > ageentry")
    time, event, entry = women["age"].to_numpy(), women["death"].to_numpy(), women["ageentry"].to_numpy()
    entry = entry if late else 0 * entry
    at = np.unique(time)[:-1]
    expected = np.cumprod([1 - event[time == t].sum() / np.sum((entry < t) & (time >= t)) for t in at])
    law = hz.CoxDirichletLaw(1e-10, stats.expon(scale=1000))
    found = law.predictive_survival(time, event, 1.0, [1.0], np.append(entry.min(), at), entry=entry)[0]
    np.testing.assert_allclose(found[1:] / found[0], expected, atol=1e-9)


def test_a_huge_mass_gives_the_base():
    time, event, c, _ = cohort(30, 0)
    at, law = np.linspace(0, 3, 7) + 1e-3, hz.CoxDirichletLaw(1e14, LAW.base)
    found = law.predictive_survival(time, np.zeros_like(event), c, [0.5, 3.0], at)
    np.testing.assert_allclose(found, LAW.base.sf(at) ** np.array([[0.5], [3.0]]), rtol=1e-9)


@pytest.mark.parametrize(("n", "step", "late"), [(40, 0.2, False), (40, 0.2, True), (3000, 0.002, True)])
def test_prediction_is_a_ratio_of_densities(n, step, late):
    time, event, c, entry = cohort(n, step, late=late)
    longer_entry = np.append(entry, 0) if late else None
    for new_c, t in product([0.01, 1.3, 40.0], [0.33, time[event][0], 30.0]):
        joint = LAW.log_density(np.append(time, t), np.append(event, 0), np.append(c, new_c), longer_entry)
        found = LAW.predictive_log_survival(time, event, c, new_c, t, entry)
        assert found[0, 0] == pytest.approx(joint - LAW.log_density(time, event, c, entry), abs=1e-9)


@pytest.mark.parametrize(("n", "step", "spread"), [(60, 0.2, 4), (20_000, 0, 0.3), (20_000, 0.5, 1)])
def test_many_subjects_get_what_each_gets_alone(n, step, spread):
    time, event, c, _ = cohort(n, step)
    new_c, at = np.exp(np.random.default_rng(1).normal(0, spread, 500)), [0.1, 0.5, 1.0, 4.0, 40.0]
    together = LAW.predictive_log_survival(time, event, c, new_c, at)
    for k in (0, 1, new_c.argmin(), new_c.argmax()):
        alone = LAW.predictive_log_survival(time, event, c, new_c[k], at)[0]
        np.testing.assert_allclose(together[k], alone, rtol=1e-11, atol=1e-11)


def test_atoms_are_the_chance_of_joining_a_tie():
    time, event, c = [0.4, 0.9, 0.9, 1.5], [1, 1, 1, 0], [0.5, 2.0, 1.2, 0.8]
    atoms, chances = LAW.predictive_atoms(time, event, c, [1.7])
    joined = [LAW.log_density([*time, t], [*event, 1], [*c, 1.7]) for t in (0.4, 0.9)]
    assert atoms.tolist() == [0.4, 0.9]
    np.testing.assert_allclose(chances[0], np.exp(np.array(joined) - LAW.log_density(time, event, c)))


@pytest.mark.parametrize(
    ("n", "step", "late"), [(25, 0, True), (25, 0.3, False), (600, 1.0, True), (3000, 0.002, False)]
)
def test_gradient_matches_differences(n, step, late):
    time, event, c, entry = cohort(n, step, late=late)
    _, gradient = LAW.log_density_gradient(time, event, c, entry)
    for direction in np.random.default_rng(2).normal(size=(3, n)):
        up, down = (LAW.log_density(time, event, c * np.exp(h * direction), entry) for h in (1e-5, -1e-5))
        assert gradient @ direction == pytest.approx((up - down) / 2e-5, rel=1e-6, abs=1e-6)


def test_a_small_risk_set_after_a_huge_one_keeps_its_precision():
    early, late = ([1.0, 1.0], [1, 0], [1.0, 0.5], [0.0, 0.0]), ([3.0], [1], [1e25], [2.0])
    both = [a + b for a, b in zip(early, late, strict=True)]
    assert_logs_close(LAW.log_density(*both), LAW.log_density(*early) + LAW.log_density(*late))


def face_masses(c, tau):
    """The probability of each face, by Gauss-Legendre over its event times. `tau` are censoring times."""
    points, weights = np.polynomial.legendre.leggauss(5)
    law, masses = hz.CoxDirichletLaw(1.5, stats.expon()), {}

    def mass(ranks, fixed):
        if len(fixed) > max(ranks):
            time = [t if r < 0 else fixed[r] for r, t in zip(ranks, tau, strict=True)]
            return np.exp(law.log_density(time, np.array(ranks) >= 0, c))
        low = fixed[-1] if fixed else 0.0
        high = min(t for r, t in zip(ranks, tau, strict=True) if r >= len(fixed))
        cuts = [low, *sorted({t for t in tau if low < t < high}), high]
        return sum(
            (b - a) / 2 * w * mass(ranks, [*fixed, a + (b - a) * (x + 1) / 2])
            for a, b in pairwise(cuts)
            for x, w in zip(points, weights, strict=True)
        )

    for ranks in product(range(-1, len(c)), repeat=len(c)):  # -1 is censored
        if set(ranks) - {-1} == set(range(max(ranks) + 1)):
            masses[ranks] = mass(ranks, [])
    return law, masses


@pytest.mark.parametrize(
    ("c", "tau", "faces"), [([0.6, 2], [0.9, 0.5], 6), ([0.6, 2, 1.3], [0.7, 0.5, 0.7], 26)]
)
def test_faces_have_total_mass_one_and_match_simulation(c, tau, faces):
    law, masses = face_masses(c, tau)
    assert len(masses) == faces
    assert sum(masses.values()) == pytest.approx(1, abs=1e-8)
    size = 20_000
    times = law.sample(c, size, random_state=0)
    ranks = np.where(times > tau, -1, stats.rankdata(np.where(times > tau, 99, times), "dense", axis=1) - 1)
    counts = [np.all(ranks == face, axis=1).sum() for face in masses]
    assert stats.chisquare(counts, size * np.array(list(masses.values())), sum_check=False).pvalue > 0.001


def test_simulation_has_the_chinese_restaurant_number_of_ties():
    times = hz.CoxDirichletLaw(10.0, stats.expon()).sample(np.ones(2000), 100, random_state=1)
    expected = 10 * (special.digamma(2010) - special.digamma(10))
    assert np.mean([len(np.unique(row)) for row in times]) == pytest.approx(expected, abs=2.0)


@pytest.mark.parametrize(("n", "step", "late"), [(12, 0.4, False), (12, 0.4, True), (300, 0.02, True)])
def test_posterior_draws_have_the_predictive_moments(n, step, late):
    time, event, c, entry = cohort(n, step, late=late)
    at, powers = [0.1, 0.4, 1.0, 2.2], np.array([0.3, 1.0, 2.0])
    draws = LAW.sample_posterior(time, event, c, at, 600 if n > 100 else 3000, entry, random_state=0)
    moments = draws[:, None, :] ** powers[:, None]
    error = moments.mean(axis=0) - LAW.predictive_survival(time, event, c, powers, at, entry)
    assert np.abs(error / stats.sem(moments)).max() < 4


def test_draws_far_past_the_data_where_both_beta_shapes_underflow():
    law = hz.CoxDirichletLaw(1.0, stats.expon())
    draws = law.sample_posterior([1.0], [1], [1.0], [2.0, 800.0, 801.0, np.inf], 200, random_state=0)
    assert draws[:, 0].max() > 0
    assert (draws[:, 1:] == 0).all()


def test_a_tail_that_scipy_lets_underflow():
    law = hz.CoxDirichletLaw(3.0, stats.gamma(2, scale=7))
    assert law.base.logsf(7 * 2000.0) == -np.inf
    for x in (30.0, 720.0, 2000.0, 1e5):  # With c = 1, one lifetime has the base's own law.
        assert_logs_close(law.log_survival([7 * x], [1.0]), np.log1p(x) - x)
        assert_logs_close(law.log_density([7 * x], [1], [1.0]), np.log(x / 7) - x)


def test_a_tail_that_scipy_finds_by_subtraction():
    class Rayleigh(stats.rv_continuous):
        def _pdf(self, x):
            return x * np.exp(-x * x / 2)

        def _cdf(self, x):
            return -np.expm1(-x * x / 2)

    law = hz.CoxDirichletLaw(3.0, Rayleigh(a=0)())
    for t in (6.0, 8.0, 12.0):
        assert_logs_close(law.log_survival([t], [1.0]), -t * t / 2)


def test_a_tail_that_underflows_can_be_inverted():
    base, far = Base(stats.gamma(2)), np.array([-1e-9, -5.0, -800.0, -1e4])
    times = base.time_at(far)
    np.testing.assert_allclose(np.log1p(times) - times, far, rtol=1e-10)


@pytest.mark.parametrize(("mass", "c"), [(1.0, 1e-50), (1e-6, 3.0), (1e9, 0.2), (4.0, 1e12)])
def test_simulation_matches_the_marginal_law_at_extremes(mass, c):
    law = hz.CoxDirichletLaw(mass, stats.gamma(2))
    times = law.sample([c], 1000, random_state=0)[:, 0]
    assert stats.kstest(law.predictive_survival([], [], [], c, times)[0], "uniform").pvalue > 0.001


def test_bounded_support():
    law, data = hz.CoxDirichletLaw(2.0, stats.uniform(1, 3)), ([2.0, 2.0, 3.0], [1, 1, 0], [1.0, 2.0, 0.5])
    curve = law.predictive_survival(*data, np.linspace(0.5, 2, 40), [0.5, 1.0, 3.9, 4.0, 5.0, np.inf])
    assert (curve[:, :2] == 1).all() and (curve[:, 2] > 0).all() and (curve[:, 3:] == 0).all()
    assert law.log_density([0.5], [1], [1.0]) == law.log_survival([2.0, 4.5], 1.0) == -np.inf
    assert (law.sample_posterior(*data, [4.0, 5.0], 20, random_state=0) == 0).all()
    times = law.sample([0.01, 1.0], 200, random_state=0)
    assert times.min() >= 1 and times.max() <= 4
    with pytest.raises(hz.InputError, match="no chance"):
        law.predictive_survival([5.0], [0], [1.0], [1.0], [2.0])


def test_a_base_on_the_whole_line():
    law = hz.CoxDirichletLaw(2.0, stats.norm())
    total = integrate.quad(lambda t: np.exp(law.log_density([t], [1], [2.5])), -9, 9)[0]
    assert total == pytest.approx(1)


def test_empty_data_give_the_prior():
    np.testing.assert_allclose(
        LAW.predictive_survival([], [], [], [1.0], [0, 1, 2])[0], LAW.base.sf([0, 1, 2])
    )
    assert LAW.log_density([], [], []) == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: hz.CoxDirichletLaw(0, stats.expon()), "mass"),
        (lambda: hz.CoxDirichletLaw(np.nan, stats.expon()), "mass"),
        (lambda: hz.CoxDirichletLaw(1, stats.poisson(3)), "frozen continuous"),
        (lambda: hz.CoxDirichletLaw(1, stats.expon), "frozen continuous"),
        (lambda: hz.CoxDirichletLaw(1, stats.gamma(-1)), "valid number"),
        (lambda: hz.CoxDirichletLaw(1, stats.expon(scale=[1, 2])), "valid number"),
        (lambda: LAW.log_density([1, 2], [1, 2], 1), "'event' is not 0 or 1 in row 2"),
        (lambda: LAW.log_density([1, -2], 1, 1), "negative"),
        (lambda: LAW.log_density([1, np.nan], 1, 1), "missing"),
        (lambda: LAW.log_density([1, 2], 1, [1, 0]), "'c' is not between"),
        (lambda: LAW.log_density([1, 2], 1, [1, 1, 1]), "3 values"),
        (lambda: LAW.log_density([1, 2], 1, 1, entry=[0, 2]), "entry"),
        (lambda: LAW.sample([1.0], size=-1), "size"),
        (lambda: LAW.sample(np.ones(1000), size=10**7), "limit"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(hz.InputError, match=message):
        call()
