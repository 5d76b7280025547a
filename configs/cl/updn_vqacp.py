_base_ = "../css/updn_vqacp.py"

model = dict(scheme=dict(type="CL"))
