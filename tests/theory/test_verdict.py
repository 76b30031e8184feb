import pytest

from invrep.theory import ClassificationRegion, RegressionRegion, verdict

TABLE = ClassificationRegion([[4, 1], [1, 4]])
GAUSSIAN = RegressionRegion(1, 1, 0.6)


def compute_verdict(region, point, kind="exact", width=0.0, **options):
    return verdict(region, point, *((x - width, x + width) for x in point), kind, **options)


@pytest.fixture(params=[TABLE, GAUSSIAN], ids=["classification", "regression"])
def region(request):
    return request.param


@pytest.mark.parametrize("lam", [0, 2, 5, 1e4, float("inf")])
def test_every_optimum_is_on_the_frontier(region, lam):
    assert compute_verdict(region, region.optimum(lam)).status == "on_frontier"


def test_the_proved_improvement_is_valid_and_tight(region):
    low, high = region.optimum(5), region.optimum(2)
    actual = compute_verdict(region, (low.utility, high.leakage))
    assert actual.status == "not_optimal"
    for claimed, true in [
        (actual.utility_gain, high.utility - low.utility),
        (actual.leakage_saving, high.leakage - low.leakage),
    ]:
        assert 0.98 * true <= claimed <= true + 1e-9


def test_the_text_rounds_a_minimum_down():
    assert str(compute_verdict(TABLE, TABLE.corner)) == (
        "Not optimal: leakage could fall by at least 0.72 bits with no less utility."
    )
    assert "at least 0.63 with" in str(compute_verdict(GAUSSIAN, (0.001, 0)))


def test_an_interval_shrinks_what_is_proved(region):
    exact, counted = (
        compute_verdict(region, (0.3, 0.2)),
        compute_verdict(region, (0.3, 0.2), "counted", 0.05),
    )
    assert 0 < counted.utility_gain < exact.utility_gain - 0.05
    assert 0 < counted.leakage_saving < exact.leakage_saving


@pytest.mark.parametrize(("width", "status"), [(1e-3, "on_frontier"), (0.05, "undecided")])
def test_only_a_narrow_interval_proves_a_point_is_on_the_frontier(region, width, status):
    assert compute_verdict(region, region.optimum(2), "counted", width).status == status


@pytest.mark.parametrize(
    "point", [(1, 0), (0, 1), (1.1, 0.9), (0.5, 1.1), (0.2, -0.1), (-0.1, 0.2)]
)
def test_a_point_outside_is_a_fault_of_measurement(region, point):
    actual = compute_verdict(region, point, "counted", 0.01)
    assert actual.status == "outside"
    assert "measurement is at fault" in actual.text


def test_a_point_outside_by_less_than_its_interval_is_no_fault(region):
    utility, leakage = region.optimum(2)
    assert compute_verdict(region, (utility + 0.02, leakage)).status == "outside"
    assert compute_verdict(region, (utility + 0.02, leakage), "counted", 0.03).status == "undecided"


def test_probes_prove_neither_optimality_nor_low_utility(region):
    for point in region.optimum(5), (0.1, 0.1), (0, 0.01), (-0.01, -0.01):
        assert compute_verdict(region, point, "probed").status == "undecided"


def test_probes_prove_leakage_beyond_what_full_utility_needs(region):
    actual = compute_verdict(region, (0.5, 0.8), "probed", 0.1)
    assert (actual.status, actual.utility_gain) == ("not_optimal", 0)
    assert actual.leakage_saving == pytest.approx(0.7 - region.e_a.leakage)


def test_probes_that_miss_leakage_are_detected():
    actual = compute_verdict(TABLE, (1, 0), "probed")
    assert actual.status == "outside"
    assert "leaks at least 0.27 bits" in actual.text


@pytest.mark.parametrize("kind", ["exact", "counted", "probed"])
def test_distance_from_an_outer_bound_proves_no_fault(region, kind):
    actual = compute_verdict(region, (0.5, 0.8), kind, attainable=False)
    assert (actual.status, actual.utility_gain, actual.leakage_saving) == ("undecided", 0, 0)
    assert "outer bound" in actual.text
    assert compute_verdict(region, (1, 0), kind, attainable=False).status == "outside"
