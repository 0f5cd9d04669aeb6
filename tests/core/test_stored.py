import json
from pathlib import Path

import pytest

from shapedoctor.core.errors import CannotCheck
from shapedoctor.core.stored import read_report, to_json

VERSION_1 = Path(__file__).with_name("report_v1.json")


def test_a_version_1_report_opens_whole():
    assert to_json(read_report(VERSION_1)) == json.loads(VERSION_1.read_bytes())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_report_saved_by_powershell_opens(tmp_path, encoding):
    path = tmp_path / "report.json"
    path.write_text(VERSION_1.read_text("utf-8"), encoding, newline="\r\n")
    assert read_report(path) == read_report(VERSION_1)


@pytest.mark.parametrize(
    ("text", "reason"),
    [("", "not a report"), ("[1]", "not a report"), ('{"version": 2}', "newer shapedoctor")],
)
def test_anything_else_is_refused_with_the_reason(tmp_path, text, reason):
    path = tmp_path / "report.json"
    path.write_text(text)
    with pytest.raises(CannotCheck, match=reason):
        read_report(path)
