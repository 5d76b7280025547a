_base_ = "../baseline/updn_vqacp.py"

model = dict(scheme=dict(type="RandImg", weight=5.0))
