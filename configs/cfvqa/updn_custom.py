_base_ = "../baseline/updn_custom.py"

# On small data the whole subtraction can turn yes and no around (README.md).
model = dict(objective=dict(type="CFVQA", fusion="sum", branch_width=512, alpha="auto"))
