_base_ = "../baseline/lxmert_vqacp.py"

# The loss is the published one. The schedule is that of our LXMERT baseline.
model = dict(objective=dict(type="LRS", task="bce"))
