_base_ = "../baseline/updn_vqacp.py"

# With our stand-in edits. For the published mutants, see README.md.
model = dict(objective=dict(type="TypeExposure", width=768), scheme=dict(type="MUTANT"))
