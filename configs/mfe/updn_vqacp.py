_base_ = "../lmh/updn_vqacp.py"

model = dict(scheme=dict(type="MFE"))
