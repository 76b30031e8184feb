"""The progress display of a command."""

import sys
import time

from tqdm import tqdm

PRINT_INTERVAL_SECONDS = 10.0


class ProgressBar:
    """One bar for all runs or, without a terminal, a line every `PRINT_INTERVAL_SECONDS`.

    Args:
        run_count: The total number of runs.
    """

    def __init__(self, run_count: int) -> None:
        self.run_count = run_count
        self.start_time = self.last_print_time = time.monotonic()
        self.is_interactive = sys.stderr.isatty() or "ipykernel" in sys.modules
        label = "1 run" if run_count == 1 else f"{run_count} runs"
        bar = "|{bar}| " if self.is_interactive else " "
        self.format = label + ": {percentage:3.0f}%" + bar + "{elapsed} elapsed, {remaining} left"
        self.bar = tqdm(
            total=run_count,
            bar_format=self.format,
            leave=False,
            smoothing=0,
            disable=not self.is_interactive,
        )

    def update_progress(self, completed_count: float) -> None:
        """Display `completed_count`, in which a partly trained run counts as a fraction."""
        now, completed_count = time.monotonic(), min(completed_count, self.run_count)
        self.bar.update(completed_count - self.bar.n)
        if not self.is_interactive and now - self.last_print_time > PRINT_INTERVAL_SECONDS:
            elapsed = now - self.start_time
            line = tqdm.format_meter(
                completed_count, self.run_count, elapsed, bar_format=self.format
            )
            print(line, file=sys.stderr, flush=True)
            self.last_print_time = now

    def close(self) -> None:
        """Remove the bar from the terminal."""
        self.bar.close()
