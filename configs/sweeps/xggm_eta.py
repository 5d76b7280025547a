# X-GGM's Figure 5: the probability of R-GGM.
baseline = "LXMERT"
metric = "ood/other"

rows = [
    dict(label="LXMERT", config="baseline/lxmert"),
    dict(label="X-GGM", config="xggm/lxmert", grid={"model.scheme.eta": [step / 10 for step in range(1, 10)]}),
]
