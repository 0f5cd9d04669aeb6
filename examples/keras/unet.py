"""A U-Net that halves its input three times, so its sides must be multiples of 8."""

import keras
from keras import layers


def build():
    image = keras.Input((100, 100, 3))
    x, skips = image, []
    for filters in (8, 16, 32):
        x = layers.Conv2D(filters, 3, padding="same", activation="relu")(x)
        skips.append(x)
        x = layers.MaxPooling2D(2)(x)
    for skip in reversed(skips):
        x = layers.UpSampling2D(2)(x)
        x = layers.concatenate([x, skip])
        x = layers.Conv2D(skip.shape[-1], 3, padding="same", activation="relu")(x)
    return keras.Model(image, layers.Conv2D(2, 1)(x))
