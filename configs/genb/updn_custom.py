_base_ = "../baseline/updn_custom.py"

model = dict(scheme=dict(type="GenB"))
optim_wrapper = dict(optimizer=dict(lr=1e-3))
