from vqaood.models.backbones.base import Backbone
from vqaood.models.backbones.lxmert import LXMERT
from vqaood.models.backbones.updn import UpDn

__all__ = ["LXMERT", "Backbone", "UpDn"]
