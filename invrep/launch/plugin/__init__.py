"""Installed as `hydra_plugins.invrep_stacks`, because Hydra loads plugins only from there."""

from invrep.launch.launcher import StackLauncher
from invrep.launch.sweeper import GridSweeper


class Launcher(StackLauncher):
    """`StackLauncher`, under an import path that Hydra accepts."""


class Sweeper(GridSweeper):
    """`GridSweeper`, under an import path that Hydra accepts."""
