_base_ = "../baseline/lxmert_vqacp.py"

# With our stand-in edits. For the published mutants, see README.md.
model = dict(objective=dict(type="TypeExposure"), scheme=dict(type="MUTANT"))
optim_wrapper = dict(optimizer=dict(lr=1e-5), lr_mult=dict(backbone=1.0))
train_cfg = dict(max_epochs=15)
train_dataloader = dict(batch_size=32)
auto_scale_lr = dict(base_batch_size=32)
