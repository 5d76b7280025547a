optim_wrapper = dict(optimizer=dict(type="Adamax", lr=2e-3), clip_norm=0.25)
param_scheduler = dict(type="ConstantRate")
train_cfg = dict(max_epochs=15)
train_dataloader = dict(batch_size=512, drop_last=False)
