_base_ = "../baseline/updn_vqacp.py"

model = dict(backbone=dict(type="TwoHeadUpDn"), scheme=dict(type="SSL"))
tokenizer = dict(pad_left=False)
optim_wrapper = dict(optimizer=dict(type="Adam", lr=1e-3))
param_scheduler = dict(type="StepRate", milestones=[9, 14, 19, 24, 29, 34], gamma=0.5)
train_cfg = dict(max_epochs=40)
train_dataloader = dict(batch_size=256)
auto_scale_lr = dict(base_batch_size=256)
