_base_ = "../baseline/updn_vqacp.py"

# "BiasProduct" and "LearnedMixin" are the paper's other two.
model = dict(objective=dict(type="LMH"))
