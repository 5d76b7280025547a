_base_ = "../baseline/lxmert_vqacp.py"

model = dict(scheme=dict(type="VILLA", step_size=1e-3))
optim_wrapper = dict(optimizer=dict(lr=5e-5), lr_mult=dict(backbone=1.0))
train_cfg = dict(max_epochs=4)
train_dataloader = dict(batch_size=32)
auto_scale_lr = dict(base_batch_size=32)
