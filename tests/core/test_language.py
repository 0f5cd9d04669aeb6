from string import Formatter

import pytest

from scripts.messages import source_messages, translations
from tests.support.command import shapedoctor, shapedoctor_json
from tests.support.prototxt import saved, twin_branches

NO_LOCALE = dict.fromkeys(("SHAPEDOCTOR_LANG", "LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"), "")


def last_form(text):
    return text if isinstance(text, str) else text[-1]


def names(template):
    return {(name, spec) for _, name, spec, _ in Formatter().parse(template) if name is not None}


def test_every_message_has_a_translation_with_the_same_placeholders():
    chinese = translations()
    wrong = []
    for message in (message for message in source_messages() if message.id):
        entry = chinese.get(message.id)
        translated = last_form(entry.string) if entry else ""
        if not translated or names(translated) != names(last_form(message.id)):
            wrong.append(message.id)

    assert wrong == [], "run scripts/messages.py, and translate what it lists"


@pytest.mark.parametrize(
    ("flags", "locale", "word"),
    [
        (["--lang", "zh"], "en_US.UTF-8", "错误[concat]"),
        ([], "zh_CN.UTF-8", "错误[concat]"),
        (["--lang", "en"], "zh_CN.UTF-8", "error[concat]"),
        ([], "de_DE.UTF-8", "error[concat]"),
    ],
)
def test_the_flag_chooses_the_language_and_the_locale_is_the_default(tmp_path, flags, locale, word):
    net = saved(tmp_path, twin_branches())
    assert shapedoctor("check", net, *flags, env={**NO_LOCALE, "LANG": locale}).stdout.startswith(
        word
    )


def test_json_keeps_its_keys_and_codes_in_chinese(tmp_path):
    net = saved(tmp_path, twin_branches())
    [english], [chinese] = (
        shapedoctor_json("check", net, "--lang", code)[1]["findings"] for code in ("en", "zh")
    )

    assert english["message"] != chinese["message"]
    assert english.keys() == chinese.keys()
    assert all(english[key] == chinese[key] for key in ("code", "severity", "at", "shapes"))
