from vqaood.models.heads.angular import CosineHead, add_angular_margin
from vqaood.models.heads.classifiers import LXMERTClassifier, UpDnClassifier

__all__ = ["CosineHead", "LXMERTClassifier", "UpDnClassifier", "add_angular_margin"]
