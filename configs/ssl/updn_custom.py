_base_ = "../baseline/updn_custom.py"

# The scheme alone, on the same UpDn as the other methods. The release has a larger one: see updn_vqacp.py.
model = dict(scheme=dict(type="SSL", weight=1.0))
