model = dict(
    backbone=dict(type="LXMERT", pretrained="unc-nlp/lxmert-base-uncased"),
    objective=dict(type="PlainObjective"),
    scheme=dict(type="PlainScheme"),
)
tokenizer = dict(type="WordPieceTokenizer")
