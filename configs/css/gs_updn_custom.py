_base_ = "./updn_custom.py"

model = dict(scheme=dict(supervision_weight=1.0))
