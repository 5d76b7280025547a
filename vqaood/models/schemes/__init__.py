from vqaood.models.schemes.base import PlainScheme, Scheme, Update
from vqaood.models.schemes.xggm import XGGM

__all__ = ["XGGM", "PlainScheme", "Scheme", "Update"]
