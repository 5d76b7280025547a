_base_ = "./updn.py"

model = dict(backbone=dict(type="MCAN"))
tokenizer = dict(pad_left=False)
