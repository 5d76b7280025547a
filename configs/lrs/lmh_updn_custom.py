_base_ = "./updn_custom.py"

model = dict(objective=dict(task="lmh"))
