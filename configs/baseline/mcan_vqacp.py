_base_ = [
    "../_base_/models/mcan.py",
    "../_base_/datasets/vqacp.py",
    "../_base_/schedules/mcan.py",
    "../_base_/default_runtime.py",
]
