_base_ = "./updn_vqacp.py"

model = dict(objective=dict(task="lmh"))
