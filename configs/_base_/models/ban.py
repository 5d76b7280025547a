_base_ = "./updn.py"

model = dict(backbone=dict(type="BAN"))
tokenizer = dict(pad_left=False)
