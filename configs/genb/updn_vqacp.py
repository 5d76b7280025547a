_base_ = "../baseline/updn_vqacp.py"

model = dict(scheme=dict(type="GenB"))
optim_wrapper = dict(optimizer=dict(lr=1e-3))
train_cfg = dict(max_epochs=25)
