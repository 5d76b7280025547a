# With no protocol named, any prepared folder runs under its own first one.
dataset = dict(type="VQADataset", data_root="data/custom")
