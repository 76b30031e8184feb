"""From settings to stored runs: composition, scheduling, evaluation, storage and loading."""
