_base_ = "../baseline/updn_gqaood.py"

model = dict(objective=dict(type="RMLVQA"))
train_cfg = dict(max_epochs=30)
