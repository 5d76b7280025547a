_base_ = "../baseline/updn_custom.py"

# On small data the debiased head alone can fall to chance on yes and no (README.md).
model = dict(objective=dict(type="LMH", alpha="auto"))
