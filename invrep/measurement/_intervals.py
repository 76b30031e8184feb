"""Small-sample corrections to the delta method, shared by the counted estimates."""

import numpy as np
from numpy.typing import ArrayLike

from invrep.measurement._estimate import Z95

PSEUDO_COUNT = 4.0  # as in Agresti and Coull's interval: an empty cell may still have mass
# Where an estimate is a square, (√θ + noise)², its slope vanishes whenever the noise
# cancels √θ. An error of this many units of noise² keeps the coverage at 95% for every θ.
SECOND_ORDER_FACTOR = 4.0


def widen_for_rare_values(errors: np.ndarray, influences: ArrayLike) -> np.ndarray:
    """Widen the 2×2 mean squared `errors` to those of a Poisson score interval.

    The delta method takes the variance from the observed counts, so it is too small whenever a
    rare value is drawn less often than expected. The score interval takes it from the interval's
    end: with r the half-width and d the `influences` of one record, r² = z²·(σ² + r·d).
    """
    shift = Z95 * np.asarray(influences) / 2
    variances = np.diag(errors)
    return errors + np.diag((shift + np.sqrt(variances + shift**2)) ** 2 - variances)
