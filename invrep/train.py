"""The command `python -m invrep.train +exp=fair_binary lambda=5`. With `-m` it runs a sweep."""

import argparse
import atexit
import gc
import sys
from typing import Any

from invrep.errors import exit_on_input_error


def train(config: Any) -> float:
    """Run one Hydra job, and return its score."""
    from invrep.launch.job import run_hydra_job  # late, so that --help does not load torch

    return run_hydra_job(config)


def main() -> None:
    """Run the command with the arguments in `sys.argv`."""
    gc.set_threshold(50_000)  # importing torch makes many objects and no garbage
    atexit.register(gc.freeze)

    import hydra
    from hydra.core.plugins import Plugins
    from hydra_plugins.invrep_stacks import Launcher, Sweeper

    from invrep.launch.quoting import quote_arguments

    if sys.version_info < (3, 15):  # 3.14 refuses Hydra's help text, which is built lazily
        argparse.ArgumentParser._check_help = lambda *_: None  # type: ignore[attr-defined]
    for plugin in (Launcher, Sweeper):  # Hydra's own scan misses an editable install
        Plugins.instance().register(plugin)
    with exit_on_input_error():
        sys.argv[1:] = quote_arguments(sys.argv[1:])
    try:
        hydra.main("pkg://invrep.configs", "config", version_base="1.3")(train)()
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
