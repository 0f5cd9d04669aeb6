import json

import pytest
from jsonschema import ValidationError, validate

from tests.support.command import shapedoctor
from tests.support.outside import judge_file
from tests.support.prototxt import saved, twin_branches


@pytest.fixture
def sarif(tmp_path):
    saved(tmp_path, twin_branches(), "my net.prototxt")
    saved(tmp_path, "|x 1 2\n" * 20 + "|x 1 2 3\n", "train.ctf")
    return json.loads(shapedoctor("check", ".", "--format", "sarif", cwd=tmp_path).stdout)


def test_sarif_follows_its_schema(sarif):
    schema = json.loads(judge_file("sarif", "schema.json").read_bytes())
    validate(sarif, schema)

    sarif["runs"][0]["results"][0]["level"] = "fatal"
    with pytest.raises(ValidationError):
        validate(sarif, schema)


def test_a_sarif_fix_marks_exactly_the_text_to_replace(sarif):
    [change] = sarif["runs"][0]["results"][0]["fixes"][0]["artifactChanges"]
    [replacement] = change["replacements"]
    region = replacement["deletedRegion"]
    line = twin_branches().splitlines()[region["startLine"] - 1]

    assert change["artifactLocation"]["uri"] == "my%20net.prototxt"
    assert line[region["startColumn"] - 1 : region["endColumn"] - 1] == "kernel_size: 3"
    assert replacement["insertedContent"]["text"] == "kernel_size: 2"
