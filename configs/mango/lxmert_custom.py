_base_ = "../baseline/lxmert_custom.py"

model = dict(scheme=dict(type="MANGO"))
