_base_ = "../baseline/updn_vqacp.py"

model = dict(scheme=dict(type="MANGO"))
