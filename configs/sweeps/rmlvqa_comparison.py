# RMLVQA's comparison on VQA-CP; with --data-root data/vqa2, its in-distribution column.
protocol = "classic"
baseline = "UpDn"

rows = [
    dict(label="UpDn", config="baseline/updn"),
    dict(label="RUBi", config="rubi/updn"),
    dict(label="LMH", config="lmh/updn"),
    dict(label="CF-VQA", config="cfvqa/updn"),
    dict(label="AdaVQA", config="adavqa/updn"),
    dict(label="D-VQA", config="dvqa/updn"),
    dict(label="RMLVQA", config="rmlvqa/updn"),
]
quoted = [
    dict(
        source="RMLVQA's poster",
        benchmark="vqacp",
        protocol="classic",
        columns=["all"],
        rows={
            "UpDn": [39.74],
            "RUBi": [47.11],
            "LMH": [52.15],
            "CF-VQA": [55.05],
            "AdaVQA": [54.02],
            "RMLVQA": [60.41],
        },
    ),
    dict(
        source="D-VQA's release, at its best test epoch",
        benchmark="vqacp",
        protocol="classic",
        columns=["all"],
        rows={"D-VQA": [61.91]},
    ),
    dict(
        source="RMLVQA's poster",
        benchmark="vqa2",
        protocol="vqa2",
        columns=["all"],
        rows={"UpDn": [63.48], "LMH": [56.35], "CF-VQA": [60.94], "AdaVQA": [46.98], "RMLVQA": [59.99]},
    ),
]
