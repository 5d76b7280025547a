_base_ = "../baseline/updn_custom.py"

model = dict(objective=dict(type="GGE"))
optim_wrapper = dict(optimizer=dict(lr=1e-3))
