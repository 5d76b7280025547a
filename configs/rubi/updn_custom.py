_base_ = "../baseline/updn_custom.py"

# On small data the unmasked logits can turn yes and no around (README.md).
model = dict(objective=dict(type="RUBi", branch_width=512, alpha="auto"))
