# X-GGM's Table 3: the graph encoder, and its layers in each step.
baseline = "LXMERT"
metric = "ood/other"

rows = [dict(label="LXMERT", config="baseline/lxmert")] + [
    dict(
        label=kind,
        config="xggm/lxmert",
        options={"model.scheme.generator.type": kind},
        grid={"model.scheme.generator.layers": [1, 2]},
    )
    for kind in ("GCN", "GIN", "GAT")
]
quoted = [
    dict(
        source="X-GGM, Table 3",
        benchmark="vqacp",
        protocol="xggm",
        columns=["ood/other", "id/other"],
        rows={
            "LXMERT": [59.98, 65.21],
            "GCN (layers=1)": [64.1, 66.7],
            "GCN (layers=2)": [64.33, 66.92],
            "GIN (layers=1)": [63.62, 66.24],
            "GIN (layers=2)": [63.83, 66.39],
            "GAT (layers=1)": [63.94, 66.4],
            "GAT (layers=2)": [63.94, 66.45],
        },
    ),
    dict(
        source="X-GGM, Table 3",
        benchmark="gqaood",
        protocol="gqaood",
        columns=["tail", "head"],
        rows={
            "LXMERT": [49.8, 57.7],
            "GCN (layers=1)": [51.65, 57.24],
            "GCN (layers=2)": [52.47, 57.51],
            "GIN (layers=1)": [50.99, 57.08],
            "GIN (layers=2)": [51.27, 57.3],
            "GAT (layers=1)": [51.65, 57.71],
            "GAT (layers=2)": [50.99, 56.9],
        },
    ),
]
