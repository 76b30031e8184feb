"""The loss of each label type, in the forms that the estimate of a frontier needs."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from invrep.variables import Variable

MIN_PROBABILITY = 1e-12


class PosteriorObjective(ABC):
    """One label and its loss. Scores are logits or a mean, and moments are E[targets | ·].

    Args:
        variable: The label's type.
        values: [rows], the label. It is not constant, and each of its classes occurs.

    Attributes:
        targets: [rows, outputs], one-hot or standardized.
        label: [rows], the label as LightGBM and scikit-learn take it.
        unit: Converts a loss to bits, or to the label's squared units.
    """

    label: np.ndarray
    unit: float

    def __init__(self, variable: Variable, values: np.ndarray) -> None:
        self.targets = variable.encode_targets(values)

    @property
    @abstractmethod
    def boosting_settings(self) -> dict[str, Any]:
        """LightGBM's objective."""

    @abstractmethod
    def fit_linear(self, x: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the slopes [features, scores] and intercepts [scores] fitted on `rows` of `x`."""

    @abstractmethod
    def expand_scores(self, scores: np.ndarray) -> np.ndarray:
        """Convert LightGBM's `scores` [..., scores] to one score for each output."""

    @abstractmethod
    def compute_moments(self, scores: np.ndarray) -> np.ndarray:
        """Convert `scores` [..., outputs] to moments. Less `targets`, they are the loss's slope."""

    @abstractmethod
    def compute_losses(self, moments: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return the loss [...] of `moments` for `targets`, which broadcast as [..., outputs].

        It is affine in `targets`, since a term that depends on them alone is omitted.
        """

    @abstractmethod
    def embed(self, moments: np.ndarray) -> np.ndarray:
        """Map `moments` to coordinates in which a squared distance approximates a loss."""

    @abstractmethod
    def describe_label(self, moments: np.ndarray, baseline: np.ndarray) -> tuple[np.ndarray, Any]:
        """Return a label's argument of `PosteriorRegion.from_posteriors`, and its variance.

        Args:
            moments: [states, ..., outputs].
            baseline: [rows, outputs], each row's prediction without X.
        """


class LogLossObjective(PosteriorObjective):
    """Cross-entropy in nats. A binary label has one score, the logit of class 1."""

    def __init__(self, variable: Variable, values: np.ndarray) -> None:
        super().__init__(variable, values)
        self.label, self.unit, self.class_count = values, 1 / np.log(2), variable.output_count

    @property
    def boosting_settings(self) -> dict[str, Any]:
        if self.class_count == 2:
            return {"objective": "binary"}
        return {"objective": "multiclass", "num_class": self.class_count}

    def fit_linear(self, x: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        from sklearn.linear_model import LogisticRegression  # slow to import

        # One sample of each class at the mean of X, so that a fold never lacks a class.
        features = np.vstack([x[rows], np.zeros((self.class_count, x.shape[1]), x.dtype)])
        label = np.concatenate([self.label[rows], np.arange(self.class_count)])
        model = LogisticRegression(alpha=_get_penalty(x), tol=1e-3, max_iter=30)
        model.fit(features, label)
        return model.coef_.T, model.intercept_

    def expand_scores(self, scores: np.ndarray) -> np.ndarray:
        return scores if self.class_count > 2 else np.concatenate([0 * scores, scores], -1)

    def compute_moments(self, scores: np.ndarray) -> np.ndarray:
        odds = np.exp(scores - scores.max(-1, keepdims=True))
        return odds / odds.sum(-1, keepdims=True)

    def compute_losses(self, moments: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return -np.vecdot(targets, np.log(moments.clip(MIN_PROBABILITY)))

    def embed(self, moments: np.ndarray) -> np.ndarray:
        if self.class_count == 2:  # the same distances, along one axis
            return np.sqrt(2) * np.arcsin(np.sqrt(moments[..., :1]))
        return np.sqrt(2 * moments)

    def describe_label(self, moments: np.ndarray, baseline: np.ndarray) -> tuple[np.ndarray, Any]:
        return moments, None


class SquaredErrorObjective(PosteriorObjective):
    """Half the squared error of the standardized label."""

    def __init__(self, variable: Variable, values: np.ndarray) -> None:
        super().__init__(variable, values)
        self.label, self.unit = self.targets[:, 0], 2 * float(values.var())

    @property
    def boosting_settings(self) -> dict[str, Any]:
        return {"objective": "regression"}

    def fit_linear(self, x: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        from sklearn.linear_model import Ridge  # slow to import

        model = Ridge(_get_penalty(x)).fit(x[rows], self.label[rows])
        return model.coef_[:, None], np.atleast_1d(model.intercept_)

    def expand_scores(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def compute_moments(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def compute_losses(self, moments: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return np.vecdot(moments, moments / 2 - targets)

    def embed(self, moments: np.ndarray) -> np.ndarray:
        return moments / np.sqrt(2)

    def describe_label(self, moments: np.ndarray, baseline: np.ndarray) -> tuple[np.ndarray, Any]:
        variance = self.unit / 2
        return np.sqrt(variance) * moments[..., 0], variance * np.var(self.targets - baseline)


def build_objective(variable: Variable, values: np.ndarray) -> PosteriorObjective:
    """Build the objective of the label `values` [rows], whose type is `variable`."""
    objective_type = {"discrete": LogLossObjective, "continuous": SquaredErrorObjective}
    return objective_type[variable.kind](variable, values)


def _get_penalty(x: np.ndarray) -> float:
    """Return the L2 penalty under which the prior variance of a score is 4, at any width."""
    return x.shape[1] / 4
