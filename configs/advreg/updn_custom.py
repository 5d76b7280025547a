_base_ = "../baseline/updn_custom.py"

model = dict(scheme=dict(type="AdvReg"))
optim_wrapper = dict(optimizer=dict(lr=1e-3))
