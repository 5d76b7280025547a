_base_ = "./tuning.py"

# For everyday photographs, on which the base model is good already.
optim_wrapper = dict(optimizer=dict(lr=2e-4), lr_mult=dict(objective=0.5))
train_cfg = dict(max_epochs=2)
train_dataloader = dict(questions_per_image=8)
