"""Typed, frozen records and their bytes: JSON plus arrays, in one safetensors buffer."""

import json
from collections.abc import Callable
from typing import Annotated, Any, Self

import numpy as np
import safetensors.numpy
from pydantic import (
    BaseModel,
    ConfigDict,
    PlainSerializer,
    PlainValidator,
    SerializationInfo,
    ValidationInfo,
)

from camdot.common.errors import FormatError

_JSON_KEY = "record"


def _store_array(array: np.ndarray, info: SerializationInfo[Any]) -> str:
    key = str(len(info.context))
    info.context[key] = np.asarray(array, order="C")
    return key


def _fetch_array(value: Any, info: ValidationInfo) -> np.ndarray:
    array = value if info.context is None else info.context[value]
    if not isinstance(array, np.ndarray) or array.dtype.kind not in "biuf":
        raise ValueError("expected an array of numbers")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise ValueError("the array holds NaN or infinite values")
    return array


def _store_bytes(content: bytes, info: SerializationInfo[Any]) -> str:
    return _store_array(np.frombuffer(content, np.uint8), info)


def _fetch_bytes(value: Any, info: ValidationInfo) -> bytes:
    return value if isinstance(value, bytes) else _fetch_array(value, info).tobytes()


Array = Annotated[
    np.ndarray, PlainValidator(_fetch_array), PlainSerializer(_store_array, when_used="json")
]
Blob = Annotated[
    bytes, PlainValidator(_fetch_bytes), PlainSerializer(_store_bytes, when_used="json")
]


class Record(BaseModel):
    """A message or stored object. Its fields are validated, and its numbers are finite."""

    # A command uses few of the records, so each is compiled when it is first used.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def to_bytes(self) -> bytes:
        arrays: dict[str, np.ndarray] = {}
        text = self.model_dump_json(context=arrays)
        return safetensors.numpy.save({**arrays, _JSON_KEY: np.frombuffer(text.encode(), np.uint8)})

    @classmethod
    def from_bytes(cls, content: bytes, migrate: Callable[[Any], None] | None = None) -> Self:
        try:
            arrays = safetensors.numpy.load(content)
            text = arrays.pop(_JSON_KEY).tobytes()
            if migrate is not None:
                migrate(fields := json.loads(text))
                text = json.dumps(fields).encode()
            return cls.model_validate_json(text, context=arrays)
        except (
            safetensors.SafetensorError,
            LookupError,
            RecursionError,
            TypeError,
            ValueError,
        ) as error:
            raise FormatError(f"not a valid {cls.__name__} record") from error
