"""The paper's experiments.

Each module's docstring states a claim. Its `run_experiment(context)` saves a figure and returns the
table of numbers that support the claim.
"""

NAMES = (
    *("figure_1", "figure_2", "figure_3", "poster", "polygon", "theorems"),
    *("determinism", "segment", "cost", "adversary"),
    *("methods_synthetic", "methods_real", "journal"),
    *("fairness", "privacy", "domain_adaptation", "group_invariance", "information_bottleneck"),
)
