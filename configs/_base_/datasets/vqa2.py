dataset = dict(type="VQADataset", data_root="data/vqa2", protocol="vqa2")
