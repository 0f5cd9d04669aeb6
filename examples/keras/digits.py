"""Four blocks are one too many for 28×28 digits, unless the convolutions are padded."""

import keras
from keras import layers


def build():
    model = keras.Sequential([keras.Input((28, 28, 1))])
    for filters in (16, 32, 64, 128):
        model.add(layers.Conv2D(filters, 3, activation="relu"))
        model.add(layers.MaxPooling2D(2))
    model.add(layers.Flatten())
    model.add(layers.Dense(10, activation="softmax"))
    return model
