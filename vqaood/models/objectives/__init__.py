from vqaood.models.objectives.base import Objective
from vqaood.models.objectives.plain import PlainObjective

__all__ = ["Objective", "PlainObjective"]
