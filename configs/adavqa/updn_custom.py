_base_ = "../baseline/updn_custom.py"

# At the published 32, a lopsided prior outweighs any evidence from the image (README.md).
model = dict(objective=dict(type="AdaVQA", scale=8.0, alpha="auto"))
