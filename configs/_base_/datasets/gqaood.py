dataset = dict(type="VQADataset", data_root="data/gqaood", protocol="gqaood")
