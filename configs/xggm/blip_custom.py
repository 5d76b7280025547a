_base_ = "../baseline/blip_custom.py"

# Adding the graph's vector leaves the pretrained joint vector, and so the word head, in use from the first step.
model = dict(scheme=dict(type="XGGM", relations=dict(type="FeatureRelations"), fusion="add"))
custom_hooks = [dict(type="XGGMSwitchHook")]
