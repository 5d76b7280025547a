_base_ = "../baseline/lxmert_custom.py"

model = dict(objective=dict(type="MCE"))
