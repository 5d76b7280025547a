_base_ = "./updn_custom.py"

model = dict(scheme=dict(weight=0.0))
