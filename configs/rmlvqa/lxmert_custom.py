_base_ = "../baseline/lxmert_custom.py"

# On small data the bias-injecting head can take over the published ensemble late in training (docs/methods.md).
model = dict(objective=dict(type="RMLVQA", ensemble=False, beta_interval=5))
