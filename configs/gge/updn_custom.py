_base_ = "../baseline/updn_custom.py"

model = dict(objective=dict(type="GGE", branch_width=512))
