from vqaood.models.schemes.advreg import AdvReg
from vqaood.models.schemes.base import PlainScheme, Scheme, Update
from vqaood.models.schemes.css import CL, CSS
from vqaood.models.schemes.dvqa import DVQA
from vqaood.models.schemes.genb import GenB
from vqaood.models.schemes.gs import GS
from vqaood.models.schemes.hint import HINT
from vqaood.models.schemes.lpft import LPFT
from vqaood.models.schemes.mango import MANGO
from vqaood.models.schemes.mfe import MFE
from vqaood.models.schemes.mutant import MUTANT
from vqaood.models.schemes.randimg import RandImg
from vqaood.models.schemes.scr import SCR
from vqaood.models.schemes.ssl import SSL
from vqaood.models.schemes.villa import VILLA
from vqaood.models.schemes.xggm import XGGM

__all__ = [
    "CL",
    "CSS",
    "DVQA",
    "GS",
    "HINT",
    "LPFT",
    "MANGO",
    "MFE",
    "MUTANT",
    "SCR",
    "SSL",
    "VILLA",
    "XGGM",
    "AdvReg",
    "GenB",
    "PlainScheme",
    "RandImg",
    "Scheme",
    "Update",
]
