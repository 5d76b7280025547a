_base_ = "../baseline/blip_custom.py"

model = dict(objective=dict(type="RMLVQA", alpha="auto"))
