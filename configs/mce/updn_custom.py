_base_ = "../baseline/updn_custom.py"

model = dict(objective=dict(type="MCE"))
