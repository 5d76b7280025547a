_base_ = "../baseline/updn_vqacp.py"

model = dict(objective=dict(type="CFVQA", fusion="sum"))
optim_wrapper = dict(optimizer=dict(type="Adam", lr=6e-4))
param_scheduler = dict(type="StepRate", warmup_epochs=6, start=0.25, milestones=[14, 16, 18, 20], gamma=0.25)
train_cfg = dict(max_epochs=22)
train_dataloader = dict(batch_size=256)
auto_scale_lr = dict(base_batch_size=256)
