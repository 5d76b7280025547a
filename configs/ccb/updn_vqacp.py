_base_ = "../baseline/updn_vqacp.py"

model = dict(objective=dict(type="CCB"))
train_cfg = dict(max_epochs=30)
