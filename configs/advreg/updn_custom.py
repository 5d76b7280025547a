_base_ = "../baseline/updn_custom.py"

# At the full rate, the adversary undoes much of what the question encoder learns (README.md).
model = dict(scheme=dict(type="AdvReg", rate=0.02))
