"""Region features from images, through a pretrained vision model."""
