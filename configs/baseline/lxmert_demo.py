# A tiny LXMERT from scratch, on the built-in synthetic data.
_base_ = "./lxmert_vqacp.py"

model = dict(
    backbone=dict(
        pretrained=None,
        width=64,
        heads=4,
        language_layers=1,
        object_layers=1,
        cross_layers=1,
        feed_forward=64,
        dropout=0.0,
    )
)
tokenizer = dict(vocabulary=None, max_length=10)
dataset = dict(data_root="data/demo")
optim_wrapper = dict(optimizer=dict(lr=1e-3), lr_mult=dict(backbone=1.0))
train_cfg = dict(max_epochs=7, validations_per_epoch=1)
train_dataloader = dict(batch_size=64)
auto_scale_lr = dict(base_batch_size=64)
