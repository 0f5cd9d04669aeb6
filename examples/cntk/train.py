"""Trains a small classifier with CNTK 2.7: python train.py [FILE.ctf]

train.ctf was made by flattening each file under images/ as it was. Two of those scans were saved
in colour, so CNTK stops with "Reached the maximum number of allowed errors".
"""

import sys
from pathlib import Path

import cntk as C
from cntk.io import CTFDeserializer, MinibatchSource, StreamDef, StreamDefs

SIDE = 16
CLASSES = ["clear", "lesion"]


def create_reader(path, input_dim, num_classes):
    streams = StreamDefs(
        features=StreamDef(field="features", shape=input_dim, is_sparse=False),
        labels=StreamDef(field="labels", shape=num_classes, is_sparse=False),
    )
    return MinibatchSource(CTFDeserializer(path, streams))


def train(path):
    reader = create_reader(path, SIDE * SIDE, len(CLASSES))
    scan, label = C.input_variable(SIDE * SIDE), C.input_variable(len(CLASSES))
    scores = C.layers.Dense(len(CLASSES))(scan / 255)
    loss = C.cross_entropy_with_softmax(scores, label)
    trainer = C.Trainer(scores, loss, C.sgd(scores.parameters, 0.1))
    inputs = {scan: reader.streams.features, label: reader.streams.labels}
    for _ in range(50):
        trainer.train_minibatch(reader.next_minibatch(8, input_map=inputs))
    print("trained on", trainer.total_number_of_samples_seen, "samples")


if __name__ == "__main__":
    train(sys.argv[1] if sys.argv[1:] else str(Path(__file__).with_suffix(".ctf")))
