"""The baseline that is given the task's true distribution."""

from invrep.data import Task
from invrep.encoders import FittedEncoder
from invrep.errors import InputError
from invrep.methods._base import Baseline
from invrep.training.job import TrainingJob

_NO_ORACLE = (
    "encoder=oracle needs the true distribution of Y and A given X, which only a synthetic task "
    "with build_oracle knows: set encoder=plugin"
)


class Oracle(Baseline):
    """The optimal encoder that the task supplies with `Task.build_oracle`."""

    optimizes_tradeoff = True

    def validate_task(self, task: Task) -> None:
        if not task.has_oracle:
            raise InputError(_NO_ORACLE)

    def fit(self, task: Task, job: TrainingJob) -> FittedEncoder:
        if (encoder := task.build_oracle(job.tradeoff)) is None:
            raise InputError(_NO_ORACLE)
        return encoder
