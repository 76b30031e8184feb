"""An experiment's options and output files, and its access to training and figures."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from string import ascii_lowercase
from typing import TYPE_CHECKING, Any

import pandas as pd

import invrep
from invrep import figures, files, ownership

if TYPE_CHECKING:  # at run time `invrep.figures` imports Matplotlib, and handles MPLBACKEND
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class ExperimentContext:
    """One experiment's name and the command's options.

    Attributes:
        name: The experiment's name, which is the stem of its output files.
        output_directory: The directory of every experiment's figure, table and runs.
        venue: A key of `figures.VENUES`.
        figure_format: "pdf", "svg" or "png".
        data_directory: The directory of the data sets that are not bundled, if any.
        scheme: `train.scheme` for the grids that do not set it, or None for the default.
        seed_count: The number of runs for each setting.
        step_count: `train.steps`, or None for the presets' values.
        worker_count: The number of processes, or None for one for each core.
    """

    name: str
    output_directory: Path
    venue: str = "neurips"
    figure_format: str = "pdf"
    data_directory: Path | None = None
    scheme: str | None = None
    seed_count: int = 3
    step_count: int | None = None
    worker_count: int | None = None

    def __post_init__(self) -> None:
        if self.seed_count < 1:
            raise invrep.InputError(f"--seeds must be at least 1, not {self.seed_count}")

    @property
    def figure_path(self) -> Path:
        """The file of the experiment's figure."""
        return self.output_directory / f"{self.name}.{self.figure_format}"

    @property
    def table_path(self) -> Path:
        """The file of the experiment's numbers."""
        return self.output_directory / f"{self.name}.csv"

    @property
    def sweep_directory(self) -> Path:
        """The directory of the experiment's runs."""
        return self.output_directory / "runs" / self.name

    def check_outputs(self) -> None:
        """Raise `InputError` if the figure or the table would replace a user's file."""
        ownership.check_implicit_output(self.figure_path)
        figures.check_figure_output(self.figure_path)
        # Each table has its own header, so the figure beside it shows that invrep generated it.
        figure_paths = (self.table_path.with_suffix(suffix) for suffix in figures.FIGURE_FORMATS)
        if any(map(ownership.is_generated, figure_paths)):
            ownership.check_explicit_output(self.table_path)
        else:
            ownership.check_implicit_output(self.table_path)

    def write_table(self, table: pd.DataFrame) -> None:
        """Save `table` as CSV. Raises `InputError` if an existing file has other columns."""
        text, path = table.to_csv(), self.table_path
        header = text.splitlines()[0].encode()
        if path.exists() and path.read_bytes().splitlines()[:1] != [header]:
            ownership.check_implicit_output(path)
        files.write_atomically(path, text)

    def run_sweep(self, *grids: dict[str, Any]) -> pd.DataFrame:
        """Train each grid with every seed, unless the grid sets `seed`.

        Returns:
            One row for each run, as from `invrep.sweep`.

        Raises:
            InputError: A setting is invalid, or a run failed or diverged.
        """
        settings = {"train.steps": self.step_count, "train.scheme": self.scheme}
        runs = invrep.sweep(
            [{"seed": range(self.seed_count)} | grid for grid in grids],
            settings={key: value for key, value in settings.items() if value is not None},
            out=self.sweep_directory,
            workers=self.worker_count,
        )
        # A mean over the completed runs alone would be biased in their method's favor.
        if len(failed := runs[runs["status"] != "ok"]):
            raise invrep.InputError(
                f"{len(failed)} runs failed or diverged: see {failed['folder'].iloc[0]}"
            )
        return runs

    @contextmanager
    def create_figure(
        self, *headings: str, aspect: float = 0.8, columns: int | None = None
    ) -> Iterator[list[Axes]]:
        """Yield one lettered axes for each heading, and save the figure on exit.

        `aspect` and `columns` are those of `figures.canvas`.
        """
        with figures.canvas(
            self.figure_path, len(headings), venue=self.venue, aspect=aspect, columns=columns
        ) as axes:
            yield axes
            for ax, letter, heading in zip(axes, ascii_lowercase, headings, strict=False):
                ax.set_title(f"({letter}) {heading}", loc="left")
