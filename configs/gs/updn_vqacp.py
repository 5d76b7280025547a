_base_ = "../unshuffling/updn_vqacp.py"

# The published rows sit on Unshuffling.
model = dict(scheme=dict(type="GS"))
