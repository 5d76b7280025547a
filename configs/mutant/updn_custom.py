_base_ = "../baseline/updn_custom.py"

# With our stand-in edits. For the published mutants, see README.md.
model = dict(objective=dict(type="TypeExposure", width=128), scheme=dict(type="MUTANT", projection_weight=10.0))
