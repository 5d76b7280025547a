_base_ = "../baseline/blip_gqaood.py"

model = dict(objective=dict(type="RMLVQA", alpha="auto"))
