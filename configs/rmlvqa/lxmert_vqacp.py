# The release has no LXMERT recipe, so this keeps the baseline's.
_base_ = "../baseline/lxmert_vqacp.py"

# The learned margins join for the second half of training, as they do in the release's 30 epochs.
model = dict(objective=dict(type="RMLVQA", beta_interval=3))
