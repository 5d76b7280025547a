# "xggm" has an ID test, a selection set and an OOD test. "classic" is whole train, whole test, last epoch.
dataset = dict(type="VQADataset", data_root="data/vqacp", protocol="xggm")
