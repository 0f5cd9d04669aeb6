"""Brings the Chinese catalogue into line with the source, and lists what is left to translate."""

import ast
from pathlib import Path

from babel.messages.catalog import Catalog
from babel.messages.pofile import read_po, write_po

PACKAGE = Path(__file__).resolve().parent.parent / "src" / "shapedoctor"
CATALOGUE = PACKAGE / "locale" / "zh" / "LC_MESSAGES" / "shapedoctor.po"
FORMS = {"tr": 1, "trn": 2}


def source_messages():
    template = Catalog()
    for file in sorted(PACKAGE.rglob("*.py")):
        for call in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(call, ast.Call) and (forms := FORMS.get(getattr(call.func, "id", ""))):
                texts = tuple(ast.literal_eval(argument) for argument in call.args[:forms])
                place = str(file.relative_to(PACKAGE)), None
                template.add(texts if forms > 1 else texts[0], locations=[place])
    return template


def translations():
    with CATALOGUE.open("rb") as file:
        return read_po(file)


def save(catalogue):
    with CATALOGUE.open("wb") as file:
        write_po(file, catalogue, width=0, no_location=True, ignore_obsolete=True)


if __name__ == "__main__":
    catalogue = translations()
    catalogue.update(source_messages(), no_fuzzy_matching=True, update_creation_date=False)
    save(catalogue)
    for message in catalogue:
        if message.id and not any(message.string or ()):
            print(f"{message.locations[0][0]}: {message.id}")
