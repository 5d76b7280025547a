# BLIP as it is, and tuned in each way.
baseline = "BLIP"

rows = [
    dict(label="BLIP, untouched", reference="untouched"),
    dict(label="BLIP", config="baseline/blip", options={"test_cfg.wise_ft": [0.25, 0.5, 0.75]}),
    dict(label="BLIP, head only", config="baseline/blip", options={"model.backbone.tuning": "head"}),
    dict(label="BLIP + LP-FT", config="baseline/blip", options={"model.scheme.type": "LPFT"}),
    dict(label="BLIP + GroupDRO", config="baseline/blip", options={"model.objective.type": "GroupDRO"}),
    dict(label="BLIP + X-GGM", config="xggm/blip"),
    dict(label="BLIP + RMLVQA", config="rmlvqa/blip"),
]
