_base_ = "../baseline/updn_custom.py"

# Extracted features have no class names.
model = dict(scheme=dict(type="XGGM", relations=dict(type="FeatureRelations")))
custom_hooks = [dict(type="XGGMSwitchHook")]
