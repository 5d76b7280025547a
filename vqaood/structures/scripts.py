"""Writing systems that put no spaces between words."""

# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Chinese characters, for a character class.
UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
