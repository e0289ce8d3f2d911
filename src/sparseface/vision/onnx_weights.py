"""The weights in an ONNX file, read by their field numbers: the ``onnx`` package takes 0.4 s to import."""

from collections import defaultdict

import numpy as np
from google.protobuf import empty_pb2, unknown_fields

_GRAPH, _INITIALIZER = 7, 5
_DIMS, _DATA_TYPE, _FLOAT_DATA, _NAME, _RAW_DATA = 1, 2, 4, 8, 9
_TYPES = {1: "<f4", 3: "i1", 7: "<i8"}


def tensors(content: bytes) -> dict[str, np.ndarray]:
    """By name. Those that are stored as blocks of 8-bit numbers are turned back into floats."""
    found = {}
    for own in map(_fields, _fields(_fields(content)[_GRAPH][0])[_INITIALIZER]):
        values = np.frombuffer((own[_RAW_DATA] or own[_FLOAT_DATA] or [b""])[0], _TYPES[own[_DATA_TYPE][0]])
        found[own[_NAME][0].decode()] = values.reshape(own[_DIMS])
    for name in [name.removesuffix("_quantized") for name in found if name.endswith("_quantized")]:
        found[name], scales = found[f"{name}_quantized"].astype(np.float32), found[f"{name}_scales"]
        blocks = found[name].reshape(*scales.shape, -1)
        blocks -= found[f"{name}_zero_point"][..., None]
        blocks *= scales[..., None]
    return found


def _fields(message: bytes) -> dict[int, list]:
    found = defaultdict(list)
    for field in unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(message)):
        found[field.field_number].append(field.data)
    return found
