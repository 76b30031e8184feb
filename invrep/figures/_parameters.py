"""Choosing each run's swept parameter: the setting that varies along its curve."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from invrep.figures._selection import RunRow, group_by
from invrep.records import Interval

TRADEOFF_KEYS = ("lambda", "budget")
METHOD_PREFIXES = ("encoder.", "objective.")
_PENALTY_WEIGHT = "objective.weight"


class SweptParameter(NamedTuple):
    """A setting's key, and whether the run's λ or budget is only used to compute its regret."""

    key: str
    ignores_tradeoff: bool = False


SweptParameters = Mapping[RunRow, SweptParameter]
ParameterSelector = Callable[[Sequence[RunRow]], SweptParameters]


def select_tradeoff_parameters(runs: Sequence[RunRow]) -> SweptParameters:
    """Return the setting that defines each run's regret: "lambda" or "budget"."""
    return {run: SweptParameter(_get_tradeoff_key(run)) for run in runs}


def select_method_parameters(runs: Sequence[RunRow]) -> SweptParameters:
    """Return the setting that determines each run's position on the plane.

    This is λ or the budget if the method uses it. Otherwise it is the method's numeric setting
    with the most values in one problem, or its penalty weight.
    """
    parameters = {}
    methods = group_by(runs, lambda run: (run.record.method.name, _get_tradeoff_key(run)))
    for method_runs in methods.values():
        ignores_tradeoff = not _uses_tradeoff(method_runs)
        method_key = _find_method_parameter(method_runs) if ignores_tradeoff else None
        for run in method_runs:
            key = method_key if method_key in run.settings else _get_tradeoff_key(run)
            parameters[run] = SweptParameter(key, ignores_tradeoff)
    return parameters


def _get_tradeoff_key(run: RunRow) -> str:
    return "lambda" if run.record.budget is None else "budget"


def _uses_tradeoff(runs: Sequence[RunRow]) -> bool:
    """Return whether the records of one method show that its result depends on λ or the budget.

    A user's baseline may use the trade-off without declaring it. It is then known to use it if two
    runs that differ in nothing else have disjoint intervals.
    """
    if any(run.record.method.uses_tradeoff for run in runs):
        return True
    comparable_runs = group_by(
        runs, lambda run: frozenset(i for i in run.settings.items() if i[0] not in TRADEOFF_KEYS)
    )
    return any(
        _are_disjoint(first.utility_interval, second.utility_interval)
        or _are_disjoint(first.leakage_interval, second.leakage_interval)
        for sweep in comparable_runs.values()
        for first, second in combinations(
            [run.record.point for run in sweep if run.record.point], 2
        )
    )


def _are_disjoint(first: Interval, second: Interval) -> bool:
    low, high = max(first[0], second[0]), min(first[1], second[1])
    # An exact point has an interval of zero width, so allow for rounding error.
    return low > high and not math.isclose(low, high, rel_tol=1e-6, abs_tol=1e-12)


def _find_method_parameter(runs: Sequence[RunRow]) -> str | None:
    """Return the numeric method setting that varies most, or else the penalty weight, if any."""
    value_counts: Counter[str] = Counter()
    for problem_runs in group_by(runs, lambda run: run.record.problem.id).values():
        items = {
            (key, value)
            for run in problem_runs
            for key, value in run.settings.items()
            if key.startswith(METHOD_PREFIXES) and type(value) in (int, float)
        }
        value_counts |= Counter(key for key, _ in items)
    keys = [key for key, count in value_counts.items() if count > 1 or key == _PENALTY_WEIGHT]
    return min(
        keys, key=lambda key: (-value_counts[key], key != _PENALTY_WEIGHT, key), default=None
    )
