_base_ = [
    "../_base_/models/lxmert.py",
    "../_base_/datasets/custom.py",
    "../_base_/schedules/lxmert.py",
    "../_base_/default_runtime.py",
]

# LXMERT's own weights only fit its detector's features, so this starts from BERT, at a fine-tuning rate.
model = dict(backbone=dict(pretrained="google-bert/bert-base-uncased"))
optim_wrapper = dict(optimizer=dict(lr=8e-5))
train_cfg = dict(max_epochs=10, validations_per_epoch=1)
train_dataloader = dict(batch_size=32)
auto_scale_lr = dict(base_batch_size=32)
tokenizer = dict(max_length="auto")
