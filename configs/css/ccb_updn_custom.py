_base_ = "./updn_custom.py"

model = dict(objective=dict(type="CCB", branch_width=128, content_weight=100.0, pooling="mean"))
