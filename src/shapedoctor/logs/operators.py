"""TensorFlow, Keras and ONNX Runtime wrap a message in the name of its layer or operator."""

import re

from shapedoctor.logs.templates import Values, parse_shape

_OPERATOR = re.compile(
    r"\(op: '(\w+)'\)|\}\} = (\w+)\[|\[Op:(\w+)\]|while running (\w+) node|Op \((\w+)\)"
)
_LAYER = re.compile(
    r"(?:of|with) layer [\"']?([\w./-]+)|node\. Name:'([^']+)'|Node \(([^)]+)\)"
    r"|\{\{node ([^}\s]+)\}\}|for '([^'{\s]+)' \(op:|dimensions for input: (\S+)"
)
_OPERANDS = re.compile(r"with input shapes: ?(\[[\d?,]{0,120}\])(?:, ?(\[[\d?,]{0,120}\]))?")
# Keras compares two whole batches in these words only in its losses and metrics.
_TWO_BATCHES = re.compile(r"Shapes \(None,[^)]*\) and \(None,[^)]*\) are incompatible")
# For a message that says only that two sizes differ.
_FAMILIES = (
    ("MatMul|Gemm|Einsum", "matmul"),
    ("Conv|BiasAdd|BatchNorm", "channels"),
    ("Concat|Pack", "concat"),
    ("CrossEntropy", "loss"),
    ("Assign", "checkpoint"),
)
_OPERAND_NAMES = {
    "matmul": ("left", "right"),
    "concat": ("left", "right"),
    "broadcast": ("left", "right"),
    "loss": ("left", "right"),
    "checkpoint": ("model", "saved"),
    "channels": ("got", "weight"),
    "too-small": ("got", "weight"),
    "rank": ("got", "weight"),
    "reshape": ("got",),
}


def refined(code: str, values: Values, text: str) -> tuple[str, Values]:
    """The family that the operator implies, and the values with its name and operands."""
    text = text.partition("Traceback")[0]
    operator, layer = _first(_OPERATOR, text), values.names.get("layer") or _first(_LAYER, text)
    shapes = values.shapes
    if code == "broadcast":
        in_loss = re.search(r"(?i)loss|cross_?entropy|metrics/", layer) or _TWO_BATCHES.search(text)
        default = "loss" if in_loss else code
        code = next((family for name, family in _FAMILIES if re.search(name, operator)), default)
    elif code == "matmul" and "axis" in values.numbers and _is_image_layer(layer, values):
        code = "channels"
    if (operands := _OPERANDS.search(text)) and code in _OPERAND_NAMES:
        named = zip(_OPERAND_NAMES[code], operands.groups(), strict=False)
        stated = {name: shape for name, shape in shapes.items() if name not in ("left", "right")}
        shapes = {name: parse_shape(shape) for name, shape in named if shape} | stated
    names = values.names | ({"layer": layer} if layer else {})
    return code, Values(shapes, values.numbers, names)


def _is_image_layer(layer: str, values: Values) -> bool:
    if re.search("conv|norm|dense", layer):
        return "dense" not in layer
    return len(values.shapes.get("got", ())) > 3


def _first(pattern: re.Pattern[str], text: str) -> str:
    match = pattern.search(text)
    return next(filter(None, match.groups())) if match else ""
