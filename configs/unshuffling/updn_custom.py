_base_ = "../baseline/updn_custom.py"

# With a weak penalty the layers drift apart, and their mean answers badly (README.md).
model = dict(objective=dict(type="Unshuffling", groups="words", environments=4, relative=False, weight=1000.0))
