_base_ = "../baseline/updn_custom.py"

model = dict(scheme=dict(type="MANGO"))
