"""Vision-language models with random weights, in the layout of a hub model. They know the test data's few words."""

import tokenizers
import torch
import transformers as hf

WORDS = [
    "what",
    "colour",
    "is",
    "it",
    "red",
    "green",
    "blue",
    "yes",
    "no",
    "who",
    "took",
    "answer",
    "a",
    "b",
    "why",
    "?",
    ".",
    ":",
    "en",
    "left",
    "right",
    "lung",
]
_TEXT = dict(hidden_size=16, intermediate_size=32, num_hidden_layers=2, num_attention_heads=2, initializer_range=0.3)
_VISION = _TEXT | dict(num_hidden_layers=1, image_size=16, patch_size=4)
_SQUARE = dict(size={"height": 16, "width": 16})
_CHAT = "<s>user: <image>{{ messages[0]['content'][1]['text'] }} answer:"


def _tokenizer(special, **names):
    vocabulary = {token: number for number, token in enumerate(["<pad>", "<unk>", "<s>", "</s>", *special, *WORDS])}
    plain = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "<unk>"))
    plain.normalizer, plain.pre_tokenizer = tokenizers.normalizers.Lowercase(), tokenizers.pre_tokenizers.Whitespace()
    usual = dict(pad_token="<pad>", unk_token="<unk>", bos_token="<s>", eos_token="</s>")
    return hf.PreTrainedTokenizerFast(tokenizer_object=plain, extra_special_tokens=names, **usual)


def _decoder(kind, **more):
    return _TEXT | dict(model_type=kind, num_key_value_heads=1, vocab_size=1200, pad_token_id=0, eos_token_id=3) | more


def _blip():
    vocabulary = {token: number for number, token in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS])}
    text = _TEXT | dict(vocab_size=len(vocabulary) + 1, bos_token_id=len(vocabulary), sep_token_id=3)
    config = hf.BlipConfig(text_config=text, vision_config=_VISION, initializer_range=0.3)
    return hf.BlipForQuestionAnswering(config), hf.BlipProcessor(
        hf.BlipImageProcessor(**_SQUARE), hf.BertTokenizer(vocabulary)
    )


def _idefics3():
    tokenizer = _tokenizer(
        ["<image>", "<fake_token_around_image>", "<global-img>", "<end_of_utterance>"], global_token="<global-img>"
    )
    config = hf.Idefics3Config(
        text_config=_decoder("llama"), vision_config=_VISION, image_token_id=4, pad_token_id=0, initializer_range=0.3
    )
    images = hf.Idefics3ImageProcessor(size={"longest_edge": 32}, max_image_size={"longest_edge": 16})
    return hf.Idefics3ForConditionalGeneration(config), hf.Idefics3Processor(
        images, tokenizer, image_seq_len=4, chat_template=_CHAT
    )


def _llava():
    config = hf.LlavaConfig(
        text_config=_decoder("llama"),
        vision_config=_VISION | dict(model_type="clip_vision_model", num_hidden_layers=2),
        image_token_id=4,
    )
    images = hf.CLIPImageProcessor(size={"shortest_edge": 16}, crop_size=_SQUARE["size"])
    options = dict(patch_size=4, vision_feature_select_strategy="default", num_additional_image_tokens=1)
    return hf.LlavaForConditionalGeneration(config), hf.LlavaProcessor(
        images, _tokenizer(["<image>"], image_token="<image>"), **options
    )


def _paligemma():
    vision = _VISION | dict(model_type="siglip_vision_model", vision_use_head=False)
    config = hf.PaliGemmaConfig(
        text_config=_decoder("gemma", head_dim=8),
        vision_config=vision,
        image_token_id=4,
        projection_dim=16,
        hidden_size=16,
    )
    images = hf.SiglipImageProcessor(**_SQUARE, image_seq_length=16)
    return hf.PaliGemmaForConditionalGeneration(config), hf.PaliGemmaProcessor(
        images, _tokenizer(["<image>"], image_token="<image>")
    )


FAMILIES = {"blip": _blip, "idefics3": _idefics3, "llava": _llava, "paligemma": _paligemma}


def save_tiny_model(folder, family, seed=0):
    torch.manual_seed(seed)
    for part in FAMILIES[family]():
        part.save_pretrained(folder)
    return str(folder)
