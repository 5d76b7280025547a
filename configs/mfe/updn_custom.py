_base_ = "../lmh/updn_custom.py"

# At the published 1e-10, the regulariser drowns the answer loss in a short run (README.md).
model = dict(scheme=dict(type="MFE", weight=1e-16))
