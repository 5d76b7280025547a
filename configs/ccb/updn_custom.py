_base_ = "../baseline/updn_custom.py"

# The selection set chooses how far to trust the debiased head, as for LMH.
model = dict(objective=dict(type="CCB", alpha="auto"))
