_base_ = "../baseline/updn_vqacp.py"

model = dict(objective=dict(type="RMLVQA"))
train_cfg = dict(max_epochs=30)
# The paper reports the whole test set, after the last epoch.
dataset = dict(protocol="classic")
