from vqaood.models.heads.classifiers import LXMERTClassifier, UpDnClassifier

__all__ = ["LXMERTClassifier", "UpDnClassifier"]
