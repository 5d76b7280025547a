_base_ = "../baseline/updn_custom.py"

# Own data often has one vote a question, and the mask does harm on it (README.md).
model = dict(objective=dict(type="LRS", task="bce", min_votes=1, mask=False, alpha="auto"))
