_base_ = "../baseline/lxmert_vqacp.py"

model = dict(scheme=dict(type="XGGM", eta=0.8))
custom_hooks = [dict(type="XGGMSwitchHook")]
