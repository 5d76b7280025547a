_base_ = "./updn_vqacp.py"

model = dict(scheme=dict(weight=0.0))
