_base_ = "../baseline/updn_custom.py"

# On small data the published mix can answer against the prior whatever the image shows (docs/methods.md).
model = dict(objective=dict(type="RMLVQA", alpha="auto"))
