runner_type = "vqaood.VQARunner"
default_hooks = dict(
    logger=dict(type="ProgressHook", interval=100),
    checkpoint=dict(type="SelectAndSaveHook"),
)
visualizer = dict(
    type="Visualizer",
    vis_backends=[dict(type="LocalVisBackend"), dict(type="TensorboardVisBackend")],
)
randomness = dict(seed=0)
