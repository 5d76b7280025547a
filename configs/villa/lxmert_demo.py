_base_ = "../baseline/lxmert_demo.py"

model = dict(scheme=dict(type="VILLA"))
