"""The reduction of each row's predicted moments to those of a few hundred states."""

from dataclasses import dataclass

import numpy as np

from invrep.measurement._posterior_objectives import PosteriorObjective
from invrep.measurement._symbols import build_contingency_table, factorize_column

# The weight of the model's prediction in a state, in rows. The first ignores the state's labels.
_PRIOR_WEIGHTS = (1e9, 3000.0, 1000.0, 300.0, 100.0, 30.0, 10.0, 3.0, 1.0)
_MIN_WEIGHT = 1e-12


@dataclass(frozen=True, eq=False)
class StateLabel:
    """One label, observed in each row and predicted in each state.

    Attributes:
        objective: The label and its loss.
        conditions: [rows], the class that is given: that of Y, or 0 for none.
        condition_masses: [states, conditions], p(state, condition).
        moments: [states, conditions, outputs], E[targets | state, condition].
    """

    objective: PosteriorObjective
    conditions: np.ndarray
    condition_masses: np.ndarray
    moments: np.ndarray

    def compute_gains(self, channel: np.ndarray, states: np.ndarray) -> np.ndarray:
        """Compute each row's expected gain from the model's best prediction given Z.

        Args:
            channel: [states, Z], q(z | state).
            states: [rows], each row's state.

        Returns:
            [rows], in bits or in the label's squared units. If the model is calibrated, their mean
            estimates the channel's utility or leakage.
        """
        objective = self.objective
        predictions = self._predict_label(channel)[:, :, None]
        baseline = self._predict_label(np.ones((len(channel), 1)))[:, :, None]
        # A loss is affine in the targets, so its values at 0 and at the unit vectors determine it.
        basis = np.eye(predictions.shape[-1] + 1)[:, 1:]
        gains = objective.compute_losses(baseline, basis) - objective.compute_losses(
            predictions, basis
        )
        row_gains = np.tensordot(channel, gains, 1)[states, self.conditions]
        slopes = row_gains[:, 1:] - row_gains[:, :1]
        return objective.unit * (row_gains[:, 0] + np.vecdot(slopes, objective.targets))

    def describe_posteriors(self, conditional: bool) -> tuple[np.ndarray, float | None]:
        """Return the label's argument of `PosteriorRegion.from_posteriors`, and its variance."""
        sums = _sum_by_key((self.conditions,), self.objective.targets)
        baseline = (sums / np.bincount(self.conditions)[:, None])[self.conditions]
        moments, variance = self.objective.describe_label(self.moments, baseline)
        if variance is not None:  # if X determines the label, the means may explain a little more
            masses = self.condition_masses
            deviations = moments - (masses * moments).sum(0) / masses.sum(0)
            variance = max(variance, float((masses * deviations**2).sum()))
        return moments if conditional else moments[:, 0], variance

    def _predict_label(self, channel: np.ndarray) -> np.ndarray:
        """Return E[targets | z, condition], as [Z, conditions, outputs]."""
        masses = self.condition_masses[..., None]
        totals = np.tensordot(channel.T, masses, 1).clip(np.finfo(float).tiny)
        return np.tensordot(channel.T, masses * self.moments, 1) / totals


def assign_states(embedding: np.ndarray, state_count: int) -> np.ndarray:
    """Partition the rows of `embedding` [rows, columns] into at most `state_count` compact cells.

    The partition does not read the labels, so it cannot select noise in their frequencies.
    """
    from sklearn.tree import DecisionTreeRegressor  # slow to import

    centred = embedding - embedding.mean(0)
    # The tree splits along axes, and so it is given the principal components.
    components = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -8:]
    tree = DecisionTreeRegressor(max_leaf_nodes=state_count, random_state=0)
    return factorize_column(tree.fit(components, components).apply(components))


def reduce_to_states(
    objective: PosteriorObjective,
    row_moments: np.ndarray,
    conditions: np.ndarray,
    condition_masses: np.ndarray,
    states: np.ndarray,
    folds: np.ndarray,
) -> StateLabel:
    """Average the model's predictions in each state, and shrink the state's labels towards them.

    The labels' own frequencies would give an optimistic frontier, since the solver would exploit
    their noise. They get only the weight that improves the prediction of the other folds.

    Args:
        objective: The label and its loss.
        row_moments: [rows, conditions, outputs], the model's predictions.
        conditions: [rows], the class that is given.
        condition_masses: [states, conditions], p(state, condition).
        states: [rows], each row's state.
        folds: [rows], each row's fold.

    Returns:
        The label's moments in each state.
    """
    # A state's rows of one condition represent it best. Its other rows count where it has none.
    weights = np.eye(row_moments.shape[1])[conditions][..., None].clip(_MIN_WEIGHT)
    prior = _sum_by_key((states,), weights * row_moments) / _sum_by_key((states,), weights)
    keys = folds, states, conditions
    sums, sizes = _sum_by_key(keys, objective.targets), build_contingency_table(keys)[..., None]

    def shrink_moments(weight: float, sums: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        return (weight * prior + sums) / (weight + sizes)

    def compute_held_out_losses(weight: float) -> np.ndarray:
        moments = shrink_moments(weight, sums.sum(0) - sums, sizes.sum(0) - sizes)
        return objective.compute_losses(moments[keys], objective.targets)

    losses = np.array([compute_held_out_losses(weight) for weight in _PRIOR_WEIGHTS])
    improvements = losses[0] - losses
    bounds = improvements.mean(1) - 2 * improvements.std(1) / np.sqrt(len(states))
    moments = shrink_moments(_PRIOR_WEIGHTS[bounds.argmax()], sums.sum(0), sizes.sum(0))
    return StateLabel(objective, conditions, condition_masses, moments)


def _sum_by_key(keys: tuple[np.ndarray, ...], values: np.ndarray) -> np.ndarray:
    """Sum `values` [rows, ...] over the rows that share all `keys`, as [*keys, ...]."""
    columns = values.reshape(len(values), -1).T
    sums = np.stack([build_contingency_table(keys, weights=column) for column in columns], -1)
    return sums.reshape(*sums.shape[:-1], *values.shape[1:])
