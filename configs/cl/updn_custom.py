_base_ = "../css/updn_custom.py"

model = dict(scheme=dict(type="CL"))
