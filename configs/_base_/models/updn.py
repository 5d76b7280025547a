model = dict(
    # The published scores start from GloVe: set this to the path of glove.6B.300d.txt.
    backbone=dict(type="UpDn", glove=None),
    objective=dict(type="PlainObjective"),
    scheme=dict(type="PlainScheme"),
)
tokenizer = dict(type="WordTokenizer")
