_base_ = [
    "../_base_/models/ban.py",
    "../_base_/datasets/gqaood.py",
    "../_base_/schedules/ban.py",
    "../_base_/default_runtime.py",
]

# BAN4, as OpenVQA sets it for GQA.
model = dict(backbone=dict(width=1024, glimpses=4, counter=False), objective=dict(loss=dict(type="CrossEntropyLoss")))
tokenizer = dict(max_length="auto")
train_dataloader = dict(batch_size=512)
auto_scale_lr = dict(base_batch_size=512)
