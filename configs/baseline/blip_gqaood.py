_base_ = [
    "../_base_/models/blip.py",
    "../_base_/datasets/gqaood.py",
    "../_base_/schedules/light_tuning.py",
    "../_base_/default_runtime.py",
]
