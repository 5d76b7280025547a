_base_ = "../baseline/lxmert_gqaood.py"

model = dict(scheme=dict(type="XGGM", eta=0.5))
custom_hooks = [dict(type="XGGMSwitchHook")]
