_base_ = "../baseline/updn_vqacp.py"

# For the GRL schedule, add delay=0.125 and ramp=0.25: 2,000 and 4,000 iterations.
model = dict(scheme=dict(type="AdvReg"))
optim_wrapper = dict(optimizer=dict(lr=1e-3))
# The release trains for 16,000 iterations.
train_cfg = dict(max_epochs=21, max_iters=16000)
