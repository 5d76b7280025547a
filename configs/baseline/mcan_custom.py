_base_ = [
    "../_base_/models/mcan.py",
    "../_base_/datasets/custom.py",
    "../_base_/schedules/mcan.py",
    "../_base_/default_runtime.py",
]

# Sized for thousands of questions.
model = dict(backbone=dict(width=256, heads=4, layers=2))
optim_wrapper = dict(optimizer=dict(lr=4e-4))
tokenizer = dict(max_length="auto")
