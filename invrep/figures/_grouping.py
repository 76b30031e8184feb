"""Grouping runs into panels, series and seed groups, labeled by their distinguishing settings."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from invrep.figures._aggregation import Panel, SeedGroup
from invrep.figures._labels import LabelFormatter, SettingItems, is_name_key
from invrep.figures._parameters import (
    TRADEOFF_KEYS,
    ParameterSelector,
    SweptParameter,
    SweptParameters,
)
from invrep.figures._selection import (
    SCHEME_KEY,
    RunRow,
    get_sort_key,
    group_by,
    list_varying_settings,
    resolve_setting,
)
from invrep.theory import region_from_dict

# These are listed first, in this order.
BUILTIN_ENCODERS = ("deterministic", "mixture", "stochastic", "continuous")


def build_panels(
    runs: Sequence[RunRow],
    select_parameters: ParameterSelector,
    along: str | None,
    group_keys: str | Sequence[str] | None,
    rename: Mapping[str, str] | None,
) -> list[Panel]:
    """Return one panel for each problem. Each other varying setting defines series or panels.

    Args:
        runs: The runs, including failed ones.
        select_parameters: Returns the swept parameters of runs that `along` does not apply to.
        along: As in `plot`.
        group_keys: `group` in `plot`.
        rename: As in `plot`.

    Raises:
        InputError: If an option names an unknown setting or label, or two series get one label.
    """
    parameters = dict(select_parameters(runs))
    if along:
        key = resolve_setting(runs, along, "along")
        parameters |= {
            run: parameters[run]._replace(key=key) for run in runs if key in run.settings
        }
    series_items = _get_series_items(runs, parameters)
    panel_items: dict[RunRow, SettingItems] = dict.fromkeys(runs, ())
    if group_keys:
        names = [group_keys] if isinstance(group_keys, str) else group_keys
        keys = [resolve_setting(runs, name, "group") for name in names]
        series_items = {run: _get_items(run, keys) for run in runs}
    for run in runs:  # the label always names the scheme, even if it does not vary
        items = dict(series_items[run])
        items.pop(SCHEME_KEY, None)
        if run.settings[SCHEME_KEY] and parameters[run].key != SCHEME_KEY:
            items[SCHEME_KEY] = run.settings[SCHEME_KEY]
        series_items[run] = tuple(items.items())
    if group_keys:
        panel_items = _get_panel_items(runs, parameters, series_items)

    formatter = LabelFormatter(rename or {})
    labels = formatter.format_labels(series_items.values())
    swept_keys = {*TRADEOFF_KEYS, *(parameter.key for parameter in parameters.values())}
    parameter_labels = {key: formatter.format_parameter(key) for key in swept_keys}
    problems = _get_problem_items(runs)
    partitions = group_by(runs, lambda run: (problems[run.record.problem.id], panel_items[run]))
    panels = []
    for problem, extra_items in sorted(partitions, key=get_sort_key):
        partition = partitions[problem, extra_items]
        groups = _build_seed_groups(partition, series_items, labels, parameters)
        problem_record = partition[0].record.problem
        heading = formatter.format_label(
            extra_items if extra_items and len(problems) == 1 else problem + extra_items, digits=3
        )
        region = region_from_dict(problem_record.region)
        outer_region = problem_record.outer_region
        panels.append(
            Panel(
                heading,
                region,
                groups,
                problem_record.basis,
                problem_record.target,
                problem_record.attribute,
                parameter_labels,
                region_from_dict(outer_region) if outer_region else None,
            )
        )
    formatter.check_all_used()
    return panels


def _build_seed_groups(
    runs: Sequence[RunRow],
    series_items: Mapping[RunRow, SettingItems],
    labels: Mapping[SettingItems, str],
    parameters: SweptParameters,
) -> list[SeedGroup]:
    """Return the seed groups of one panel, sorted by series and then by swept parameter."""

    def get_group_key(run: RunRow) -> tuple[Any, ...]:
        # Runs with different trade-offs have different regrets, even if their method ignores it.
        keys = parameters[run].key, *TRADEOFF_KEYS
        return series_items[run], parameters[run], *(run.settings[key] for key in keys)

    # Sorting by seed makes the output independent of the order of `runs`.
    runs_by_key = group_by(sorted(runs, key=lambda run: run.record.seed), get_group_key)
    groups = []
    for key in sorted(runs_by_key, key=_get_group_sort_key):
        items, parameter, value = key[:3]
        completed_runs = [run for run in runs_by_key[key] if run.record.point]
        group = SeedGroup(
            series=labels[items],
            points=[run.record.point for run in completed_runs if run.record.point],
            runs=completed_runs,
            failed_count=len(runs_by_key[key]) - len(completed_runs),
            parameter=parameter.key,
            value=value,
            ignores_tradeoff=parameter.ignores_tradeoff,
        )
        groups.append(group)
    return groups


def _get_group_sort_key(key: tuple[Any, ...]) -> tuple[int, Any]:
    method = dict(key[0]).get("method")
    index = BUILTIN_ENCODERS.index(method) if method in BUILTIN_ENCODERS else len(BUILTIN_ENCODERS)
    return index, get_sort_key(key)


def _list_curve_keys(parameter: SweptParameter) -> list[str]:
    """Return the settings that may vary within one curve."""
    return [parameter.key, *(TRADEOFF_KEYS if parameter.ignores_tradeoff else ())]


def _get_items(run: RunRow, keys: Iterable[str]) -> SettingItems:
    return tuple((key, run.settings.get(key)) for key in keys)


def _list_distinguishing_settings(runs: Sequence[RunRow], ignored: Iterable[str]) -> list[str]:
    """Return the varying settings, without class paths and options that others determine."""
    keys = sorted(
        set(list_varying_settings(runs)) - set(ignored), key=lambda key: (not is_name_key(key), key)
    )
    for key in reversed(keys.copy()):
        if key.endswith("_target_") or any(key not in run.settings for run in runs):
            others = [other for other in keys if other != key]
            if _count_distinct(runs, others) == _count_distinct(runs, keys):
                keys = others
    return keys


def _count_distinct(runs: Sequence[RunRow], keys: Sequence[str]) -> int:
    return len({_get_items(run, keys) for run in runs})


def _get_series_items(
    runs: Sequence[RunRow], parameters: SweptParameters
) -> dict[RunRow, SettingItems]:
    """Return each run's method, and the settings that vary within that method on any problem."""
    series = {}
    for method_runs in group_by(runs, lambda run: run.record.method.name).values():
        keys = _list_residual_settings(method_runs, parameters, lambda run: None)
        for run in method_runs:
            series_keys = [
                key
                for key in keys
                if key not in _list_curve_keys(parameters[run]) and key in run.settings
            ]
            series[run] = _get_items(run, ["method", *series_keys])
    return series


def _get_panel_items(
    runs: Sequence[RunRow], parameters: SweptParameters, series: Mapping[RunRow, SettingItems]
) -> dict[RunRow, SettingItems]:
    keys = _list_residual_settings(runs, parameters, series.get)
    return {
        run: _get_items(run, (key for key in keys if key not in _list_curve_keys(parameters[run])))
        for run in runs
    }


def _list_residual_settings(
    runs: Sequence[RunRow], parameters: SweptParameters, series: Callable[[RunRow], Any]
) -> list[str]:
    """Return the settings, except seed and swept parameter, that vary in a series and problem."""
    keys: dict[str, None] = {}
    partitions = group_by(runs, lambda run: (run.record.problem.id, series(run), parameters[run]))
    for (_, _, parameter), partition in partitions.items():
        keys |= dict.fromkeys(
            _list_distinguishing_settings(partition, ["seed", *_list_curve_keys(parameter)])
        )
    return list(keys)


def _get_problem_items(runs: Sequence[RunRow]) -> dict[str, SettingItems]:
    """Return each problem's name, with the data settings or id that make it unique."""
    problem_items = {}
    representatives = {run.record.problem.id: run for run in runs}.values()
    for same_name_runs in group_by(representatives, lambda run: run.record.problem.name).values():
        keys = _list_distinguishing_settings(
            same_name_runs,
            (k for k in list_varying_settings(same_name_runs) if not k.startswith("data.")),
        )
        counts = Counter(_get_items(run, keys) for run in same_name_runs)
        for run in same_name_runs:
            problem = run.record.problem
            extra = (("id", problem.id),) if counts[_get_items(run, keys)] > 1 else ()
            problem_items[problem.id] = _get_items(run, ["problem", *keys]) + extra
    return problem_items
