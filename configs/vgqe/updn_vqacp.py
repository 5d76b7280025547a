_base_ = "../baseline/updn_vqacp.py"

model = dict(backbone=dict(type="VGQE", class_names=True))
