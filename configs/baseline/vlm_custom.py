_base_ = "./blip_custom.py"

model = dict(backbone=dict(type="DecoderVLM", pretrained="HuggingFaceTB/SmolVLM-256M-Instruct"))
