_base_ = "../lmh/updn_custom.py"

model = dict(scheme=dict(type="MFE"))
