# For data that the base model has not met, such as medical images. The head learns faster than the adapters.
optim_wrapper = dict(
    optimizer=dict(type="AdamW", lr=1e-3, weight_decay=0.0), lr_mult=dict(objective=3.0), clip_norm=1.0
)
param_scheduler = dict(type="WarmupLinearRate")
train_cfg = dict(max_epochs=5)
# Up to twelve questions about one image go together, and share the work on it.
train_dataloader = dict(batch_size=32, questions_per_image=12)
test_dataloader = dict(batch_size=64)
auto_scale_lr = dict(base_batch_size=32)
