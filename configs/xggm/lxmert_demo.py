_base_ = "../baseline/lxmert_demo.py"

model = dict(scheme=dict(type="XGGM", relations=dict(type="FeatureRelations")))
custom_hooks = [dict(type="XGGMSwitchHook")]
