_base_ = "../baseline/updn_custom.py"

model = dict(backbone=dict(type="VGQE"))
