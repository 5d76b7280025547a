_base_ = "../baseline/updn_custom.py"

# As released, the second branch takes the learning away from the model on small data (README.md).
model = dict(objective=dict(type="CCB", branch_width=128, content_weight=100.0, pooling="mean", alpha="auto"))
