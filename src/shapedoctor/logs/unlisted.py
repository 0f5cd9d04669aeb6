"""An exception in no table is still a shape failure if it says that shapes or axes disagree."""

import re

from shapedoctor.logs.templates import Values, parse_shape

ANCHOR = b"error:"
CODE = "input/unlisted"

_TYPE = re.compile(r"(?:Value|Runtime|InvalidArgument|Index|Assertion|Shape|Type)$")
_SUBJECT = re.compile(r"(?i)\b(?:shapes?|dimensions?|dimensional|n?dims?|tensor sizes?)\b")
_CONFLICT = re.compile(
    r"(?i)mismatch|incompatible|inconsistent|not compatible|(?:n't|not|must|should) match"
    r"|(?:must|should) (?:be|have) (?:the )?(?:same|equal)|different (?:shape|dim)|unequal"
    r"|(?:expect|must|should|require).{0,200}(?:got|found|received|saw|but|instead)"
    r"|(?:invalid|wrong|bad|incorrect) (?:input |number of )?(?:shape|dim)"
)
# These mention a shape, but the fault is in a type, a call or the machine.
_OTHER_FAULT = re.compile(
    r"(?i)out of memory|\bOOM\b|allocat|dtype|\btype\b|keyword argument|positional"
    r"|must feed a value|attribute|NoneType|not callable|integer|device"
)
_SHAPE = re.compile(r"[\[(](?:(?:\d{1,18}|None|\?|-1), ?){1,8}(?:\d{1,18}|None|\?)?[\])]")


def read(before: str, message: str) -> tuple[str, Values] | None:
    """`before` ends, and `message` starts, inside the exception's name: Value|Error: …"""
    if not (_TYPE.search(before) and message.startswith("Error:")):
        return None
    if not (_SUBJECT.search(message) and _CONFLICT.search(message)) or _OTHER_FAULT.search(message):
        return None
    shapes = map(parse_shape, _SHAPE.findall(message))
    return CODE, Values(dict(zip(("left", "right"), shapes, strict=False)), {}, {})
