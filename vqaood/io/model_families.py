"""The families of pretrained vision-language models that can be a backbone, and how they differ."""

from typing import Any, NamedTuple

BLIP, DECODER = "BLIP", "DecoderVLM"
DEFAULT_MODELS = {BLIP: "Salesforce/blip-vqa-base", DECODER: "HuggingFaceTB/SmolVLM-256M-Instruct"}
IMAGE, QUESTION = "<image>", "{question}"


class Family(NamedTuple):
    backbone: str
    model_class: str = "AutoModelForImageTextToText"
    language_model: str = "model.language_model"
    image_options: dict[str, Any] = {}  # For its processor, so that every image becomes the same number of tokens.
    prompt: str = QUESTION  # What asks for a short answer.
    template: str = QUESTION  # Around that, if its processor has no chat template.
    closing: str = ""  # What its processor adds to the text.
    before_answer: str = ""
    capitalizes: bool = False
    reads_both_ways: bool = False  # Whether the image's tokens see the question, and so cannot be shared.
    first_position: int = 0


_SMOL = Family(
    DECODER,
    language_model="model.text_model",
    image_options={"do_image_splitting": False},
    prompt=f"{QUESTION}\nGive a very brief answer.",
    template=f"User:{IMAGE}{QUESTION}<end_of_utterance>\nAssistant:",
    before_answer=" ",
    capitalizes=True,
)
# By `model_type` in a model's config.json.
FAMILIES = {
    "blip": Family(BLIP, "BlipForQuestionAnswering"),
    "idefics3": _SMOL,
    "llava": Family(
        DECODER,
        prompt=f"{QUESTION}\nAnswer the question using a single word or phrase.",
        template=f"USER: {IMAGE}\n{QUESTION} ASSISTANT:",
        capitalizes=True,
    ),
    "paligemma": Family(
        DECODER,
        prompt=f"answer en {QUESTION}",
        template=IMAGE + QUESTION,
        closing="\n",
        reads_both_ways=True,
        first_position=1,
    ),
}
