_base_ = "../baseline/updn_vqacp.py"

# With the GRL schedule, add delay=2000 and ramp=4000.
model = dict(scheme=dict(type="AdvReg"))
optim_wrapper = dict(optimizer=dict(lr=1e-3))
# The release trains for 16,000 iterations.
train_cfg = dict(max_epochs=21, max_iters=16000)
