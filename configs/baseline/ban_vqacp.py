_base_ = [
    "../_base_/models/ban.py",
    "../_base_/datasets/vqacp.py",
    "../_base_/schedules/ban.py",
    "../_base_/default_runtime.py",
]
