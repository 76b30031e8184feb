"""The choice of a two-stage model for a task."""

from collections.abc import Sequence

from invrep.encoders import Activation
from invrep.training.batches import BatchLoader
from invrep.training.discrete import DiscreteModel
from invrep.training.folds import build_cross_fitted_loader, build_holdout_loader
from invrep.training.linear import LinearModel
from invrep.training.model import AdversarialModel, Selector


def build_two_stage_model(
    loader: BatchLoader,
    hidden: Sequence[int],
    activation: Activation,
    selector: Selector | None,
    levels: int | None,
    columns: int,
    noise: float | None,
) -> AdversarialModel:
    """Return the two-stage model of a stack. The arguments are those of `methods.Deterministic`."""
    is_regression = loader.schema.is_regression
    # A linear, wide or explicitly noisy regression representation is not quantized by default.
    is_discrete = not is_regression or (bool(hidden) and columns == 1 and not noise)
    if loader.is_finite:
        loader = build_cross_fitted_loader(loader) if is_discrete else build_holdout_loader(loader)
    if is_regression:
        return LinearModel(
            loader,
            hidden=hidden,
            activation=activation,
            selector=selector,
            column_count=columns,
            noise=noise,
        )
    return DiscreteModel(
        loader, hidden=hidden, activation=activation, selector=selector, level_count=levels
    )
