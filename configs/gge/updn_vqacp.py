_base_ = "../baseline/updn_vqacp.py"

model = dict(objective=dict(type="GGE"))
optim_wrapper = dict(optimizer=dict(lr=1e-3))
train_cfg = dict(max_epochs=25)
