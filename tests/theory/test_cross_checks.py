"""The classification solver against methods that share none of its reasoning or code."""

import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq, linprog
from scipy.stats import entropy

from invrep.theory import ClassificationRegion, _general, _pricing, _thresholds


def draw_table(*shape, seed=0):
    return np.random.default_rng(seed).dirichlet(np.ones(math.prod(shape))).reshape(shape)


def enumerate_functions(rows, columns):
    return np.array(list(itertools.product(range(rows), repeat=columns)))


def compute_information(joint):
    rows, columns = joint.sum(axis=1), joint.sum(axis=0)
    return (entropy(rows) + entropy(columns) - entropy(joint.ravel())) / math.log(2)


@pytest.mark.parametrize("rows", [2, 3, 5, 12])
@pytest.mark.parametrize("lam", [1.01, 2, 7, 1e3, 1e6, math.inf])
def test_the_closed_form_for_binary_a_agrees_with_the_general_solver(rows, lam):
    p = draw_table(rows, 2)
    closed = ClassificationRegion(p).optimum(lam)
    [general] = _general.solve(p, [lam], [np.empty((0, 2), dtype=np.intp)])
    assert general.lower <= closed.upper
    assert closed.lower <= general.upper
    assert general.lower == pytest.approx(closed.lower, abs=1e-8)
    assert_allclose(general.point, closed, atol=1e-4)


@pytest.mark.parametrize("lam", [3, 5, 40])
def test_a_binary_table_needs_one_extra_symbol(lam):
    p, r = np.array([[0.35, 0.15], [0.1, 0.4]]), lam / (lam - 1)

    def compute_excess_masses(t):
        s = np.array([t, 1 - t]) ** (1 / r)
        return p.diagonal() - np.array([p[0, 1], p[1, 0]]) * s / (1 - s)

    extra = np.diag(
        compute_excess_masses(
            brentq(lambda t: compute_excess_masses(t) @ [1 - t, -t], 1e-6, 1 - 1e-6)
        )
    )
    masses = np.array([extra, (p - extra) * [[1], [0]], (p - extra) * [[0], [1]]])
    expected = compute_information(masses.sum(axis=2)), compute_information(masses.sum(axis=1))
    assert_allclose(ClassificationRegion(p).optimum(lam), expected, atol=1e-9)


@pytest.mark.parametrize("shape", [(2, 2), (4, 2), (2, 4), (3, 3), (4, 4)])
def test_cvxpy_agrees(benchmark, shape):
    pytest.importorskip("cvxpy")
    p = draw_table(*shape)
    value, region = benchmark.build_cvxpy_solver(p), ClassificationRegion(p)
    for lam in 1.2, 2, 6:
        # cvxpy's own error reaches several 1e-6 at 4×4.
        assert value(lam) == pytest.approx(region.optimum(lam).lower, abs=1e-5)


@pytest.mark.parametrize("shape", [(2, 2), (5, 2), (2, 6), (3, 3), (4, 4), (3, 6)])
def test_no_leakage_agrees_with_a_linear_programme(shape):
    p = draw_table(*shape)
    cells = enumerate_functions(*shape)[:, None] == np.arange(len(p))[:, None]
    least = linprog(
        entropy(cells @ p.sum(axis=0), base=2, axis=1),
        A_eq=cells.reshape(len(cells), -1).T,
        b_eq=(p / p.sum(axis=0)).ravel(),
    )
    expected = entropy(p.sum(axis=1), base=2) - least.fun
    assert ClassificationRegion(p).e_y.utility == pytest.approx(expected, abs=1e-8)


def test_no_leakage_with_a_binary_target_is_an_integral():
    p = draw_table(2, 40)
    rates = p[1] / p.sum(axis=0)
    order = rates.argsort()
    below = p.sum(axis=0)[order].cumsum()[:-1]
    conditional_entropy = np.diff(rates[order]) @ entropy([below, 1 - below], base=2)
    region = ClassificationRegion(p)
    assert region.e_y.utility == pytest.approx(
        region.corner.utility - conditional_entropy, abs=1e-8
    )


def test_no_leakage_with_a_binary_attribute_is_theorem_4_1():
    region = ClassificationRegion(draw_table(40, 2))
    h_y, h_a = region.corner
    assert region.e_y.utility == pytest.approx(h_y - region.delta * h_a, abs=1e-10)


@pytest.mark.parametrize("shape", [(2, 7), (3, 5), (5, 4)])
@pytest.mark.parametrize("eps", [0.01, 1.0, 5.0])
def test_the_certificate_searches_every_function(shape, eps):
    """An upper bound is a proof only if its maximum over functions is exact."""
    w, p_a = draw_table(*shape) * 3, draw_table(shape[1], seed=1)
    nu, rows = (w - p_a) / eps, np.arange(shape[0])[:, None]

    def compute_excess(functions):
        totals = ((functions[:, None] == rows) * w).sum(axis=2)
        return ((totals ** (1 + eps)).sum(axis=1).max() - 1) / eps

    expected, members = (
        compute_excess(enumerate_functions(*shape)),
        _pricing._enumerate_subsets(shape[1])[0],
    )
    scores = _pricing.compute_scores(np.array([eps]), w[None] @ members, nu[None] @ members)
    [actual], [best_functions] = _pricing._find_best_partitions(scores)
    assert [actual, compute_excess(best_functions)] == pytest.approx([expected] * 2)
    if shape[0] == 2:
        assert _thresholds.compute_excess(eps, w, nu) == pytest.approx(expected)
