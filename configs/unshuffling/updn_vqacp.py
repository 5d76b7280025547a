_base_ = "../baseline/updn_vqacp.py"

model = dict(objective=dict(type="Unshuffling"))
