from vqaood.models.heads.angular import CosineHead, add_angular_margin
from vqaood.models.heads.bias_branch import BiasBranch
from vqaood.models.heads.classifiers import LXMERTClassifier, UpDnClassifier

__all__ = ["BiasBranch", "CosineHead", "LXMERTClassifier", "UpDnClassifier", "add_angular_margin"]
