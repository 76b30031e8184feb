"""Run the paper's experiments: save each one's figure, and print the numbers behind its claim."""

import argparse
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import get_args

from experiments import NAMES
from experiments._context import ExperimentContext
from experiments._datasets import DATA_LAYOUT, MissingDataError, find_datasets
from invrep import InputError, figures
from invrep.training.job import Scheme


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the experiments that the command-line `arguments` name, or all of them."""
    parser = build_parser()
    options = vars(parser.parse_args(arguments))
    names = options.pop("names") or NAMES
    if unknown := [name for name in names if name not in NAMES]:
        parser.error(f"there is no experiment {unknown[0]!r}; there are {', '.join(NAMES)}")
    if (directory := options["data_directory"]) and not find_datasets(directory):
        parser.error(f"--data must be {DATA_LAYOUT}, and {directory} is not")
    try:
        contexts = [ExperimentContext(name, **options) for name in names]
        for context in contexts:
            context.check_outputs()
        for context in contexts:
            report_experiment(context)
    except (InputError, OSError) as error:
        parser.exit(1, f"error: {error}\n")


def build_parser() -> argparse.ArgumentParser:
    """Return the parser. Each option's destination is a field of `ExperimentContext`."""
    parser = argparse.ArgumentParser(prog="python -m experiments", description=__doc__)
    add, defaults = parser.add_argument, ExperimentContext
    add("names", nargs="*", metavar="NAME", help=f"by default all of: {', '.join(NAMES)}")
    add("--out", dest="output_directory", type=Path, default="outputs/experiments", metavar="DIR")
    add("--venue", choices=figures.VENUES, default=defaults.venue)
    formats = [suffix[1:] for suffix in figures.FIGURE_FORMATS]
    add("--format", dest="figure_format", choices=formats, default=defaults.figure_format)
    add("--data", dest="data_directory", type=Path, metavar="DIR", help=DATA_LAYOUT)
    add("--scheme", choices=get_args(Scheme), help="train.scheme, unless an experiment sets it")
    for option, field, description in (
        ("--seeds", "seed_count", "runs for each setting"),
        ("--steps", "step_count", "train.steps for every run"),
        ("--workers", "worker_count", "processes; by default one for each core"),
    ):
        add(
            option,
            dest=field,
            type=int,
            default=getattr(defaults, field),
            metavar="N",
            help=description,
        )
    return parser


def report_experiment(context: ExperimentContext) -> None:
    """Print an experiment's claim, run it, and print and save its table."""
    experiment = import_module(f"experiments.{context.name}")
    print(f"== {context.name}\n{str(experiment.__doc__).strip()}\n", flush=True)
    try:
        table = experiment.run_experiment(context)
    except MissingDataError as error:
        print(f"skipped: {error}\n")
        return
    context.write_table(table)
    print(table.to_string(float_format="{:z.4f}".format, na_rep=""))
    print(f"\nfigure: {context.figure_path}\n")


if __name__ == "__main__":
    main()
