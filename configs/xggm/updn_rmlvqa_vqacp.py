# Our own pairing: neither paper reports X-GGM with RMLVQA.
_base_ = "./updn_vqacp.py"

model = dict(objective=dict(type="RMLVQA"))
train_cfg = dict(max_epochs=30)
