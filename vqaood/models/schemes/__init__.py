from vqaood.models.schemes.advreg import AdvReg
from vqaood.models.schemes.base import PlainScheme, Scheme, Update
from vqaood.models.schemes.genb import GenB
from vqaood.models.schemes.lpft import LPFT
from vqaood.models.schemes.randimg import RandImg
from vqaood.models.schemes.ssl import SSL
from vqaood.models.schemes.villa import VILLA
from vqaood.models.schemes.xggm import XGGM

__all__ = ["LPFT", "SSL", "VILLA", "XGGM", "AdvReg", "GenB", "PlainScheme", "RandImg", "Scheme", "Update"]
