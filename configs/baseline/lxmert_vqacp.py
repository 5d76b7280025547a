_base_ = [
    "../_base_/models/lxmert.py",
    "../_base_/datasets/vqacp.py",
    "../_base_/schedules/lxmert.py",
    "../_base_/default_runtime.py",
]
