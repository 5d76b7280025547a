_base_ = "../baseline/lxmert_gqaood.py"

model = dict(scheme=dict(type="VILLA", step_size=1e-2))
optim_wrapper = dict(optimizer=dict(lr=1e-5), lr_mult=dict(backbone=1.0))
train_cfg = dict(max_epochs=4)
train_dataloader = dict(batch_size=32)
auto_scale_lr = dict(base_batch_size=32)
