"""Each framework's wordings, by finding code. Where two fit one message, the earlier wins.

A code that starts with `hint/` marks a message that hides the real error, and is no finding.
"""

from shapedoctor.logs.messages import caffe, cntk, keras, numpy, onnx, paddle, pytorch, tensorflow
from shapedoctor.logs.templates import Template

_TABLES = {
    "Caffe": caffe.MESSAGES,
    "CNTK": cntk.MESSAGES,
    "Paddle": paddle.MESSAGES,
    "PyTorch": pytorch.MESSAGES,
    "Keras": keras.MESSAGES,
    "TensorFlow": tensorflow.MESSAGES,
    "ONNX Runtime": onnx.MESSAGES,
    "NumPy": numpy.MESSAGES,
}
TEMPLATES = tuple(
    Template(framework, code, text)
    for framework, table in _TABLES.items()
    for code, texts in table.items()
    for text in texts
)
