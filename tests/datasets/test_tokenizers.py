import pytest
from transformers import BertTokenizer

from vqaood.datasets.tokenizers import WordPieceTokenizer, WordTokenizer
from vqaood.errors import UserError

QUESTIONS = ["What's on the Café's table, here?", "Is  it\tunbelievably red?", "zebra " * 60, "汉字 ☃ t-shirt"]


def test_words_are_padded_on_the_left():
    tokenizer = WordTokenizer(max_length=5)
    vocabulary = tokenizer.make_vocabulary(["What's on it, here?"])
    tokens = tokenizer(["What's new HERE?", "on " * 9], vocabulary)
    assert [vocabulary[n] for n in tokens.ids[0]] == ["[PAD]", "what", "'s", "[PAD]", "here"]
    assert tokens.cut.tolist() == [False, True]


def test_text_without_spaces_is_read_by_character():
    assert WordTokenizer().make_vocabulary(["肺CT吗"]) == ["ct", "吗", "肺", "[PAD]"]


def test_word_pieces_match_transformers(tmp_path):
    words = "[PAD] [UNK] [CLS] [SEP] [MASK] what ' s on the cafe table , ? is it un ##believ ##ably zebra 汉 t - shirt"
    (tmp_path / "vocab.txt").write_text("\n".join(words.split()) + "\n")
    tokenizer = WordPieceTokenizer(str(tmp_path))
    ours = tokenizer(QUESTIONS, tokenizer.make_vocabulary([]))
    theirs = BertTokenizer.from_pretrained(tmp_path)(QUESTIONS, padding="max_length", truncation=True, max_length=20)
    assert ours.ids.tolist() == theirs["input_ids"]
    assert ours.cut.tolist() == [False, False, True, False]


def test_special_tokens_in_a_question_stay_text():
    tokenizer = WordPieceTokenizer(None, max_length=6)
    vocabulary = tokenizer.make_vocabulary(["[PAD]"])
    assert [vocabulary[n] for n in tokenizer(["[PAD]"], vocabulary).ids[0]] == [
        "[CLS]",
        "[",
        "pad",
        "]",
        "[SEP]",
        "[PAD]",
    ]


def test_another_kind_of_list_is_refused(tmp_path):
    (tmp_path / "vocab.txt").write_text("cat\ndog\n")
    with pytest.raises(UserError, match="not a BERT vocabulary"):
        WordPieceTokenizer(str(tmp_path)).make_vocabulary([])
