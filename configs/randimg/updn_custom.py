_base_ = "../baseline/updn_custom.py"

# On small data the other image often has the same answer, so the published weight does harm (README.md).
model = dict(scheme=dict(type="RandImg", weight=1.0))
