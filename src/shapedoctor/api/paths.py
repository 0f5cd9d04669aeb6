"""Recognises files and folders, by their names and first bytes."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from shapedoctor.core.errors import CannotCheck
from shapedoctor.core.language import tr
from shapedoctor.core.options import Options
from shapedoctor.core.targets import Kind, Target
from shapedoctor.core.wording import command
from shapedoctor.data.images.formats import EXTENSIONS, is_dicom

_IMAGE_SUFFIXES = " ".join(suffix.lstrip(".") for suffix in EXTENSIONS)
_SUFFIXES = {
    Kind.CAFFE: "prototxt",
    Kind.CTF: "ctf",
    Kind.CAFFE_WEIGHTS: "caffemodel caffemodel.h5",
    Kind.ONNX: "onnx",
    Kind.KERAS: "keras",
    Kind.CHECKPOINT: "safetensors pt pth pth.tar ckpt bin pdparams",
    Kind.ARRAYS: "npy npz h5 hdf5 hdf parquet pq mdb lmdb",
    Kind.IMAGES: _IMAGE_SUFFIXES,
}
_KIND_OF_SUFFIX = {suffix: kind for kind, names in _SUFFIXES.items() for suffix in names.split()}
_CAFFE = re.compile(rb"(?m)^\s*(?:layers?\s*:?\s*[{<]|input\s*:|(?:net|train_net|base_lr)\s*:)")
_CTF = re.compile(rb"(?m)^(?:\xef\xbb\xbf)?\d*[ \t]*(?:\|#.*)?\|[^\s|]+[ \t]+[-+\[.\d]")
_IMAGE_LIST = re.compile(rb"(?i)\.(?:%b)\b" % _IMAGE_SUFFIXES.replace(" ", "|").encode())
_LOG = re.compile(rb"Traceback \(most|Check failed|Error: |(?m:^[IWEF]\d{4} \d\d:)")
_CONTROL = re.compile(rb"[\x01-\x08\x0e-\x1a\x1c-\x1f]")
_NOT_PROJECT_FOLDERS = {"__pycache__", "node_modules", "site-packages", "__MACOSX"}
_HEAD_BYTES = 16384


def recognise_path(name: str, options: Options) -> list[Target]:
    """One target; or, for a project's folder, its nets, solvers and CTF files."""
    path = Path(name)
    if not name or not path.exists():
        raise CannotCheck(tr("{path}: no such file or folder", path=name or "''"))
    if path.is_dir():
        return _recognise_folder(path)
    if not path.is_file():
        raise CannotCheck(tr("{path} is not a regular file", path=name))
    return [Target(_file_kind(path, options), name, path)]


def _file_kind(path: Path, options: Options) -> Kind:
    head, named = _head(path), _kind_by_name(path.name)
    if (options.streams or options.streams_from) and named is Kind.CTF and not head.strip():
        return Kind.CTF  # CNTK has a verdict of its own on an empty file.
    if path.stat().st_size <= _HEAD_BYTES and not head.removeprefix(b"\xef\xbb\xbf").strip():
        raise CannotCheck(tr("{path} is empty", path=path))
    text = head.replace(b"\0", b"")  # UTF-16 goes to its reader, which names the encoding.
    is_text = bool(text) and len(_CONTROL.findall(text)) <= len(text) // 20
    if named in (Kind.CAFFE, Kind.CTF, None) and not is_text:
        if is_dicom(str(path)):
            return Kind.IMAGES
        raise CannotCheck(tr("{path} is a binary file of no kind that is checked", path=path))
    # Some Caffe projects name their nets `.pt`.
    if named is Kind.CHECKPOINT and is_text and _CAFFE.search(text):
        return Kind.CAFFE
    return named or _text_kind(path, text, options)


def _text_kind(path: Path, text: bytes, options: Options) -> Kind:
    if path.suffix.lower() in (".py", ".ipynb"):
        message = tr("name the dataset, loader or model in {path} too, as FILE.py:name", path=path)
        raise CannotCheck(message)
    if _LOG.search(text) or path.suffix.lower() == ".log":
        message = tr(
            "{path} looks like a log; try: {command}", path=path, command=command("explain", path)
        )
        raise CannotCheck(message)
    for kind, pattern in ((Kind.CTF, _CTF), (Kind.CAFFE, _CAFFE), (Kind.IMAGES, _IMAGE_LIST)):
        if pattern.search(text):
            return kind
    if options.streams or options.streams_from:
        return Kind.CTF
    raise CannotCheck(tr("{path} is no model, data file or image list that is checked", path=path))


def _recognise_folder(folder: Path) -> list[Target]:
    if (folder / "data.mdb").is_file():
        return [Target(Kind.ARRAYS, str(folder), folder)]
    project, data_kinds = [], set()
    for parent, name in _files(folder):
        kind = _kind_by_name(name)
        if kind in (Kind.IMAGES, Kind.ARRAYS):
            data_kinds.add(kind)
        elif kind is None and not data_kinds and _is_bare_dicom(Path(parent, name)):
            data_kinds.add(Kind.IMAGES)
        elif kind in (Kind.CAFFE, Kind.CTF) and _is_project_file(path := Path(parent, name), kind):
            project.append(Target(kind, str(path), path, found=True))
    data = [Target(kind, str(folder), folder) for kind in Kind if kind in data_kinds]
    if not (project or data):
        raise CannotCheck(tr("{path} holds no net, CTF file, image or array file", path=folder))
    return sorted(project, key=lambda target: target.name) or data


def _files(folder: Path) -> Iterator[tuple[str, str]]:
    seen = set()  # Class folders are often links, and links can form a loop.
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        if real in seen or "pyvenv.cfg" in names or "conda-meta" in folders:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(f for f in folders if f[0] != "." and f not in _NOT_PROJECT_FOLDERS)
        yield from ((parent, name) for name in names if name[0] != ".")


def _is_project_file(path: Path, kind: Kind) -> bool:
    """Label maps are `.prototxt` files too."""
    return path.is_file() and not (
        kind is Kind.CAFFE and re.search(rb"(?m)^item\s*\{", _head(path))
    )


def _is_bare_dicom(path: Path) -> bool:
    """Scanners name their files IM0001, or 1.2.840.1."""
    return not path.suffix.strip(".0123456789") and path.is_file() and is_dicom(str(path))


def _kind_by_name(name: str) -> Kind | None:
    parts = name.lower().split(".")[1:]
    return _KIND_OF_SUFFIX.get(".".join(parts[-2:])) or _KIND_OF_SUFFIX.get("".join(parts[-1:]))


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)
