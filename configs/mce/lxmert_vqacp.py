_base_ = "../villa/lxmert_vqacp.py"

# LXMERT's usual fine-tuning, with the large batch that the inner fit needs.
model = dict(objective=dict(type="MCE"), scheme=dict(_delete_=True, type="PlainScheme"))
train_dataloader = dict(batch_size=256)
auto_scale_lr = dict(base_batch_size=256)
