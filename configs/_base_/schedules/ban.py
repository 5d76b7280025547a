optim_wrapper = dict(optimizer=dict(type="Adamax", lr=2e-3), clip_norm=0.25)
param_scheduler = dict(type="StepRate", warmup_epochs=3, start=0.25, milestones=[10, 12], gamma=0.25)
train_cfg = dict(max_epochs=13)
train_dataloader = dict(batch_size=256, drop_last=False)
