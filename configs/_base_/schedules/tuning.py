optim_wrapper = dict(optimizer=dict(type="AdamW", lr=3e-4, weight_decay=0.0), clip_norm=1.0)
param_scheduler = dict(type="WarmupLinearRate")
train_cfg = dict(max_epochs=5)
# Up to eight questions about one image go together, and share the work on it.
train_dataloader = dict(batch_size=32, questions_per_image=8)
test_dataloader = dict(batch_size=64)
auto_scale_lr = dict(base_batch_size=32)
