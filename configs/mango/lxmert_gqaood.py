_base_ = "../villa/lxmert_gqaood.py"

# In VILLA's recipe.
model = dict(scheme=dict(_delete_=True, type="MANGO"))
