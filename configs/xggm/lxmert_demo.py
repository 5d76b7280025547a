_base_ = "../baseline/lxmert_demo.py"

# The paper's fusion and full rate do harm here (docs/methods.md). X-GGM steps twice a batch, so the rate is halved.
model = dict(scheme=dict(type="XGGM", relations=dict(type="FeatureRelations"), fusion="residual"))
optim_wrapper = dict(optimizer=dict(lr=5e-4))
custom_hooks = [dict(type="XGGMSwitchHook")]
