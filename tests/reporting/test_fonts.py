import pytest
from matplotlib.figure import Figure

from vqaood.reporting.figures import fonts
from vqaood.reporting.figures.style import rendered, with_fonts


def titled(text):
    figure = Figure((2, 1))
    figure.subplots().set_yticks([0], [text])
    return figure


@pytest.mark.skipif(fonts.families_for("猫狗")[1], reason="needs a Chinese font")
def test_an_installed_font_draws_what_matplotlibs_lacks(recwarn):
    figure = titled("a 猫")
    assert not with_fonts(figure) and rendered(figure, "png") and rendered(figure, "pdf")
    assert not [warning for warning in recwarn if "Glyph" in str(warning.message)]


def test_without_one_the_font_to_install_is_named(monkeypatch):
    monkeypatch.setattr(fonts, "_installed", list)
    advice = fonts.advice_for(with_fonts(titled("é 猫 ক")))
    assert "Noto Sans Bengali and Noto Sans CJK" in advice and "fonts-noto-cjk" in advice
