_base_ = [
    "../_base_/models/mcan.py",
    "../_base_/datasets/gqaood.py",
    "../_base_/schedules/mcan.py",
    "../_base_/default_runtime.py",
]

# OpenVQA's recipe for GQA, without its box and grid features.
model = dict(objective=dict(loss=dict(type="CrossEntropyLoss")))
param_scheduler = dict(warmup_epochs=1.5, stair=0.75, start=1 / 3, milestones=[8, 10])
tokenizer = dict(max_length="auto")
train_cfg = dict(max_epochs=11)
