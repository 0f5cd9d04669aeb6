"""Book ids run from 1 to 1000, so a table of 1000 rows is one short."""

import keras
import numpy as np
from keras import layers


def build():
    book = keras.Input((1,), name="book")
    vector = layers.Embedding(1000, 5, name="books")(book)
    model = keras.Model(book, layers.Dense(1)(layers.Flatten()(vector)))
    model.compile(loss="mse")
    return model


def ratings():
    return [(np.array([book]), np.float32(book % 5)) for book in range(1, 1001)]
