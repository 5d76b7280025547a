model = dict(
    backbone=dict(type="BLIP", pretrained="Salesforce/blip-vqa-base", tuning="lora"),
    objective=dict(type="PlainObjective"),
    scheme=dict(type="PlainScheme"),
)
tokenizer = dict(type="BaseModelTokenizer")
