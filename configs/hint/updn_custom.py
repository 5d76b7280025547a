_base_ = "../baseline/updn_custom.py"

# The last third of the run adds the hints, at a tenth of the rate, and keeps all questions.
model = dict(scheme=dict(type="HINT", ties=False, start=2 / 3, rate=0.1))
