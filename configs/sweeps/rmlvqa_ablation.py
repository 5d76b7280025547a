# RMLVQA's ablation: each row adds one part to the row above.
protocol = "classic"
baseline = "Adaptive margin"

_parts = {
    "Adaptive margin": "frequency_margins",
    "With randomisation": "randomized_margins",
    "With bias injection": "bias_injection",
    "With learned margins": "learned_margins",
    "With contrastive loss": "contrastive",
}
rows = [
    dict(
        label=label,
        config="rmlvqa/updn",
        options={"model.objective": dict.fromkeys(list(_parts.values())[used:], False)},
    )
    for used, label in enumerate(_parts, 1)
]
quoted = [
    dict(
        source="RMLVQA's authors",
        benchmark="vqacp",
        protocol="classic",
        columns=["all"],
        rows={label: [score] for label, score in zip(_parts, [57.24, 57.97, 59.44, 59.87, 60.41], strict=True)},
    )
]
