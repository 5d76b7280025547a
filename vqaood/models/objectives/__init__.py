from vqaood.models.objectives.base import Objective
from vqaood.models.objectives.plain import PlainObjective
from vqaood.models.objectives.rmlvqa import RMLVQA

__all__ = ["RMLVQA", "Objective", "PlainObjective"]
