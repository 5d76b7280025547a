_base_ = "../baseline/updn_custom.py"

# The baseline's 30 epochs, and then 15 on all questions, in the replication's form, which needs no word vectors.
model = dict(
    scheme=dict(
        type="SCR", influence_weight=3.0, criticism_weight=1000.0, criticism_start=7 / 16, start=2 / 3, rate=0.025
    )
)
train_cfg = dict(max_epochs=45)
