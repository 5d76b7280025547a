_base_ = [
    "../_base_/models/ban.py",
    "../_base_/datasets/custom.py",
    "../_base_/schedules/ban.py",
    "../_base_/default_runtime.py",
]

# Sized for thousands of questions.
model = dict(backbone=dict(width=512, glimpses=2))
train_dataloader = dict(batch_size=64)
auto_scale_lr = dict(base_batch_size=64)
tokenizer = dict(max_length="auto")
