_base_ = "../baseline/updn_vqacp.py"

# Forty plain epochs, then one on the hinted questions at 2e-5. For VQA-HAT's hints, see README.md.
model = dict(
    backbone=dict(type="TwoHeadUpDn", batch_norm=False),
    scheme=dict(type="HINT", ties=False, start=40 / 41, rate=0.02, hinted_only=True),
)
optim_wrapper = dict(optimizer=dict(type="Adam", lr=1e-3))
train_cfg = dict(max_epochs=41)
train_dataloader = dict(batch_size=384)
auto_scale_lr = dict(base_batch_size=384)
