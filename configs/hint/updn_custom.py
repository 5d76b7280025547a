_base_ = "../baseline/updn_custom.py"

# The baseline's 30 epochs, and then 15 that add the hints, at a tenth of the rate and on all questions.
model = dict(scheme=dict(type="HINT", ties=False, start=2 / 3, rate=0.1))
train_cfg = dict(max_epochs=45)
