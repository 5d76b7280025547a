_base_ = "../baseline/updn_vqacp.py"

# Forty plain epochs, then two on the hinted questions at 1e-5. For the authors' hints and GloVe, see README.md.
model = dict(
    backbone=dict(type="TwoHeadUpDn", batch_norm=False),
    scheme=dict(type="SCR", start=40 / 42, rate=0.01, hinted_only=True),
)
optim_wrapper = dict(optimizer=dict(type="Adam", lr=1e-3))
train_cfg = dict(max_epochs=42)
train_dataloader = dict(batch_size=384)
auto_scale_lr = dict(base_batch_size=384)
