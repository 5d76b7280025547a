from vqaood.models.objectives.adavqa import AdaVQA
from vqaood.models.objectives.base import Objective
from vqaood.models.objectives.cfvqa import CFVQA
from vqaood.models.objectives.gge import GGE
from vqaood.models.objectives.group_dro import GroupDRO
from vqaood.models.objectives.lmh import LMH, BiasProduct, LearnedMixin
from vqaood.models.objectives.plain import PlainObjective
from vqaood.models.objectives.rmlvqa import RMLVQA
from vqaood.models.objectives.rubi import RUBi

__all__ = [
    "CFVQA",
    "GGE",
    "LMH",
    "RMLVQA",
    "AdaVQA",
    "BiasProduct",
    "GroupDRO",
    "LearnedMixin",
    "Objective",
    "PlainObjective",
    "RUBi",
]
