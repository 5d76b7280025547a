# The release sums its loss over the batch and has eps=1e-9. For Adam, that is our mean with eps / 64.
optim_wrapper = dict(optimizer=dict(type="Adam", lr=1e-4, betas=[0.9, 0.98], eps=1e-9 / 64))
param_scheduler = dict(type="StepRate", warmup_epochs=3, start=0.25, milestones=[10, 12], gamma=0.2)
train_cfg = dict(max_epochs=13)
train_dataloader = dict(batch_size=64, drop_last=True)
auto_scale_lr = dict(base_batch_size=64)
