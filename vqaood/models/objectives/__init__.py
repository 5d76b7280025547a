from vqaood.models.objectives.adavqa import AdaVQA
from vqaood.models.objectives.base import Objective
from vqaood.models.objectives.ccb import CCB
from vqaood.models.objectives.cfvqa import CFVQA
from vqaood.models.objectives.gge import GGE
from vqaood.models.objectives.group_dro import GroupDRO
from vqaood.models.objectives.lmh import LMH, BiasProduct, LearnedMixin
from vqaood.models.objectives.lrs import LRS
from vqaood.models.objectives.mce import MCE
from vqaood.models.objectives.plain import PlainObjective
from vqaood.models.objectives.rmlvqa import RMLVQA
from vqaood.models.objectives.rubi import RUBi
from vqaood.models.objectives.type_exposure import TypeExposure
from vqaood.models.objectives.unshuffling import Unshuffling

__all__ = [
    "CCB",
    "CFVQA",
    "GGE",
    "LMH",
    "LRS",
    "MCE",
    "RMLVQA",
    "AdaVQA",
    "BiasProduct",
    "GroupDRO",
    "LearnedMixin",
    "Objective",
    "PlainObjective",
    "RUBi",
    "TypeExposure",
    "Unshuffling",
]
