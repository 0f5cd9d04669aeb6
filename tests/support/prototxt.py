"""Small Caffe nets, written in a few lines."""


def layer(name, kind, bottoms="", block="", **settings):
    fields = [f'name: "{name}"', f'type: "{kind}"']
    fields += [f'bottom: "{bottom}"' for bottom in bottoms.split()] + [f'top: "{name}"']
    if block:
        fields += [f"{block} {{", *(f"  {key}: {value}" for key, value in settings.items()), "}"]
    return "layer {\n" + "".join(f"  {field}\n" for field in fields) + "}\n"


def data(*shape):
    dims = " ".join(f"dim: {size}" for size in shape)
    return layer("data", "Input", block="input_param", shape=f"{{ {dims} }}")


def conv(name, bottom, kernel=3, pad=1, stride=1, width=16):
    settings = {"num_output": width, "kernel_size": kernel, "pad": pad, "stride": stride}
    return layer(name, "Convolution", bottom, "convolution_param", **settings)


def pool(name, bottom, kernel=3, stride=2):
    return layer(name, "Pooling", bottom, "pooling_param", kernel_size=kernel, stride=stride)


def twin_branches(size=9):
    """Pooling rounds up and convolution down, so they agree on even sizes only."""
    branches = pool("shortcut", "data") + conv("main", "data", stride=2)
    return data(1, 8, size, size) + branches + layer("join", "Concat", "shortcut main")


def residual(blocks=4, size=32, **changed):
    """Residual blocks. `changed` gives a convolution other settings: `b2_conv1={"pad": 0}`."""
    text, last = data(1, 3, size, size) + conv("stem", "data"), "stem"
    for block in range(1, blocks + 1):
        first, second, total = (f"b{block}_{part}" for part in ("conv1", "conv2", "sum"))
        text += conv(first, last, **changed.get(first, {}))
        text += conv(second, first, **changed.get(second, {}))
        text += layer(total, "Eltwise", f"{last} {second}")
        last = total
    return text


def saved(folder, text, name="net.prototxt"):
    path = folder / name
    path.write_bytes(text.encode())
    return path
