_base_ = "../ssl/updn_vqacp.py"

model = dict(scheme=dict(type="DVQA"))
train_cfg = dict(max_epochs=25)
