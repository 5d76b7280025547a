_base_ = "./updn_custom.py"

model = dict(objective=dict(type="CCB", content_weight=100.0, pooling="mean"))
