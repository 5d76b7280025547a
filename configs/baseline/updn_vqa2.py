_base_ = [
    "../_base_/models/updn.py",
    "../_base_/datasets/vqa2.py",
    "../_base_/schedules/updn.py",
    "../_base_/default_runtime.py",
]
