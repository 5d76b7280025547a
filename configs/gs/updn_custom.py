_base_ = "../baseline/updn_custom.py"

model = dict(scheme=dict(type="GS", twin_weight=0.1))
