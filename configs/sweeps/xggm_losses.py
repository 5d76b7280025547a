# X-GGM's Tables 2 and 6: each branch, with each of its losses and with both.
baseline = "LXMERT"
metric = "ood/other"

_branches = {"R-GGM": dict(eta=1.0), "N-GGM": dict(eta=0.0), "X-GGM": dict()}
_losses = {
    ", consistency": dict(relation_beta=0.0, node_beta=0.0),
    ", divergence": dict(relation_alpha=0.0, node_alpha=0.0),
    "": dict(),
}
rows = [dict(label="LXMERT", config="baseline/lxmert")] + [
    dict(label=branch + losses, config="xggm/lxmert", options={"model.scheme": _branches[branch] | _losses[losses]})
    for branch in _branches
    for losses in _losses
]
quoted = [
    dict(
        source="X-GGM, Table 6",
        benchmark="vqacp",
        protocol="xggm",
        columns=["ood/other", "id/other"],
        rows={
            "LXMERT": [59.98, 65.21],
            "R-GGM, consistency": [63.37, 65.71],
            "R-GGM, divergence": [62.67, 65.21],
            "R-GGM": [63.84, 66.41],
            "N-GGM, consistency": [62.77, 65.56],
            "N-GGM, divergence": [62.0, 65.14],
            "N-GGM": [62.9, 65.57],
            "X-GGM, consistency": [63.75, 66.03],
            "X-GGM, divergence": [62.73, 65.99],
            "X-GGM": [64.33, 66.92],
        },
    ),
    dict(
        source="X-GGM, Table 6",
        benchmark="gqaood",
        protocol="gqaood",
        columns=["tail", "head"],
        rows={
            "LXMERT": [49.8, 57.7],
            "R-GGM, consistency": [51.36, 56.95],
            "R-GGM, divergence": [50.8, 57.13],
            "R-GGM": [51.39, 56.93],
            "N-GGM, consistency": [51.08, 57.93],
            "N-GGM, divergence": [50.99, 57.76],
            "N-GGM": [51.27, 57.3],
            "X-GGM, consistency": [51.65, 57.13],
            "X-GGM, divergence": [51.27, 57.19],
            "X-GGM": [52.47, 57.51],
        },
    ),
]
