"""Imports Matplotlib even if MPLBACKEND names a backend that is not installed.

Jupyter sets the variable for its subprocesses, and Matplotlib's import fails on it in an
environment without matplotlib-inline. invrep renders without a backend, so the value does not
matter here. A valid one is still applied, for the caller's own plots.
"""

import os
import sys
from contextlib import suppress

if "matplotlib" not in sys.modules and os.environ.get("MPLBACKEND"):
    backend = os.environ.pop("MPLBACKEND")
    try:
        import matplotlib as mpl
    finally:
        os.environ["MPLBACKEND"] = backend
    with suppress(ValueError):
        mpl.rcParams["backend"] = backend
