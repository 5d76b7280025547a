_base_ = "./updn_vqacp.py"

model = dict(scheme=dict(supervision_weight=1.0))
