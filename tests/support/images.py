"""Small images, good and bad."""

import numpy as np
from PIL import Image


def picture(size=(24, 32), mode="RGB", seed=0):
    """Noise of a height and width."""
    random = np.random.default_rng(seed)
    if mode == "I;16":
        return Image.fromarray(random.integers(0, 65536, size, np.uint16))
    return Image.fromarray(random.integers(0, 256, (*size, 3), np.uint8)).convert(mode)


def save(path, size=(24, 32), mode="RGB", orientation=None, **how):
    path.parent.mkdir(parents=True, exist_ok=True)
    if orientation:
        how["exif"] = Image.Exif()
        how["exif"][0x0112] = orientation
    picture(size, mode).save(path, **how)
    return path


def class_folders(root, mode="RGB"):
    for number in range(12):
        save(root / ("cat", "dog")[number % 2] / f"{number}.png", mode=mode)
    return root


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    return path
