_base_ = "../baseline/updn_custom.py"

# The replication's form, which needs no word vectors, in the last third of the run and on all questions.
model = dict(
    scheme=dict(
        type="SCR", influence_weight=3.0, criticism_weight=1000.0, criticism_start=7 / 16, start=2 / 3, rate=0.025
    )
)
