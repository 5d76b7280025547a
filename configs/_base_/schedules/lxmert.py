# X-GGM's recipe: 1e-6 for the encoder, and four times that for everything else.
optim_wrapper = dict(optimizer=dict(type="BertAdam", lr=4e-6), lr_mult=dict(backbone=0.25), clip_norm=5.0)
param_scheduler = dict(type="WarmupLinearRate", warmup=0.1)
train_cfg = dict(max_epochs=5, validations_per_epoch=4)
train_dataloader = dict(batch_size=128, drop_last=True)
auto_scale_lr = dict(base_batch_size=128)
