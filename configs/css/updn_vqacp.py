_base_ = "../lmh/updn_vqacp.py"

# Hints are derived from class names. For the authors' own, see README.md.
model = dict(scheme=dict(type="CSS"))
train_cfg = dict(max_epochs=30)
