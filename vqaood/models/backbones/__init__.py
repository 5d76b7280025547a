from vqaood.models.backbones.ban import BAN
from vqaood.models.backbones.base import Backbone
from vqaood.models.backbones.blip import BLIP
from vqaood.models.backbones.decoder_vlm import DecoderVLM
from vqaood.models.backbones.lxmert import LXMERT
from vqaood.models.backbones.mcan import MCAN
from vqaood.models.backbones.question_only import QuestionOnly
from vqaood.models.backbones.two_head_updn import TwoHeadUpDn
from vqaood.models.backbones.updn import UpDn
from vqaood.models.backbones.vgqe import VGQE

__all__ = ["BAN", "BLIP", "LXMERT", "MCAN", "VGQE", "Backbone", "DecoderVLM", "QuestionOnly", "TwoHeadUpDn", "UpDn"]
