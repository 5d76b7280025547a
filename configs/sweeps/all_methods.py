# Every method on UpDn, the reference rows, and the other two small backbones, on one protocol.
baseline = "UpDn"

rows = [
    dict(label="Most frequent answer", reference="prior"),
    dict(label="Inverted prior", reference="inverted-prior"),
    dict(label="Question only", config="baseline/updn", options={"model.backbone.type": "QuestionOnly"}),
    dict(label="UpDn", config="baseline/updn"),
    dict(label="UpDn, top answer masked", retest="UpDn", options={"model.mask_top_answer": True}),
    dict(label="Bias product", config="lmh/updn", options={"model.objective.type": "BiasProduct"}),
    dict(label="LM", config="lmh/updn", options={"model.objective.type": "LearnedMixin"}),
    dict(label="LMH", config="lmh/updn"),
    dict(label="RUBi", config="rubi/updn"),
    dict(label="CF-VQA", config="cfvqa/updn", grid={"model.objective.fusion": ["sum", "harmonic"]}),
    dict(label="AdaVQA", config="adavqa/updn"),
    dict(label="GGE", config="gge/updn"),
    dict(label="RandImg", config="randimg/updn", grid={"model.scheme.weight": [5, 12]}),
    dict(label="SSL", config="ssl/updn"),
    dict(label="VILLA", config="baseline/updn", options={"model.scheme.type": "VILLA"}),
    dict(label="AdvReg", config="advreg/updn"),
    dict(label="GRL", config="advreg/updn", options={"model.scheme": dict(delay=0.125, ramp=0.25)}),
    dict(label="GenB", config="genb/updn"),
    dict(label="BAN", config="baseline/ban"),
    dict(label="MCAN", config="baseline/mcan"),
    dict(label="UpDn + X-GGM", config="xggm/updn"),
    dict(label="RMLVQA", config="rmlvqa/updn"),
]
