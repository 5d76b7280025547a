"""A model is a backbone, an objective and a scheme."""
