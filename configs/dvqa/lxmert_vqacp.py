_base_ = "../baseline/lxmert_vqacp.py"

# The rate, the batch and the epochs are the published ones. The optimiser is our LXMERT baseline's.
model = dict(scheme=dict(type="DVQA", start=0.6))
optim_wrapper = dict(optimizer=dict(lr=1e-5), lr_mult=dict(backbone=1.0))
train_cfg = dict(max_epochs=10)
train_dataloader = dict(batch_size=32)
auto_scale_lr = dict(base_batch_size=32)
