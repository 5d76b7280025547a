_base_ = [
    "../_base_/models/updn.py",
    "../_base_/datasets/custom.py",
    "../_base_/schedules/updn.py",
    "../_base_/default_runtime.py",
]

# Sized for thousands of questions, where the published recipe is for hundreds of thousands.
model = dict(backbone=dict(width=512))
train_cfg = dict(max_epochs=30)
train_dataloader = dict(batch_size=64)
auto_scale_lr = dict(base_batch_size=64)
tokenizer = dict(max_length="auto")
