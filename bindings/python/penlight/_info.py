"""What is known of a model before any call. Later releases may add fields."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ._arrays import DTYPE_NAMES


@dataclass(frozen=True, kw_only=True)
class ParameterInfo:
    name: str
    type: str
    """As Python spells it, such as "Optional[Tensor]"."""
    default: str | None
    """As Python spells it. None if the argument must be given."""
    dtype: str | None
    """Such as "float32", if the file records it."""
    shape: tuple[int | None, ...] | None
    """If the file records it. A size that it leaves open is None."""

    def __str__(self) -> str:
        return f"{self.name}: {self.type}" + ("" if self.default is None else f" = {self.default}")


@dataclass(frozen=True, kw_only=True)
class Obstacle:
    """Something that a method's code needs and this build lacks, such as an operator."""

    cause: str
    hint: str
    layers: tuple[str, ...]
    """Those that need it. An empty name is the root module."""
    is_certain: bool
    """Whether every call meets it. Otherwise it lies on a branch that depends on the arguments."""


@dataclass(frozen=True, kw_only=True)
class MethodInfo:
    name: str
    parameters: tuple[ParameterInfo, ...]
    result_type: str
    obstacles: tuple[Obstacle, ...]

    def __str__(self) -> str:
        return f"{self.name}({', '.join(map(str, self.parameters))}) -> {self.result_type}"


@dataclass(frozen=True, kw_only=True)
class ModelInfo:
    format: str
    """For people, such as "TorchScript, version 3"."""
    methods: Mapping[str, MethodInfo]
    operators: Mapping[str, bool]
    """Every operator in the methods' code, and whether this build has it."""
    weight_bytes: int
    extra_files: Mapping[str, bytes] = field(repr=False)
    warnings: tuple[str, ...]


def _parameter(given: dict[str, Any]) -> ParameterInfo:
    shape = given["shape"]
    return ParameterInfo(
        name=given["name"],
        type=given["type"],
        default=given["default_value"] or None,
        dtype=DTYPE_NAMES.get(given["dtype"]),
        shape=None if shape is None else tuple(None if size < 0 else size for size in shape),
    )


def _obstacle(given: dict[str, Any]) -> Obstacle:
    return Obstacle(
        cause=given["cause"], hint=given["hint"], layers=tuple(given["layers"]), is_certain=given["is_certain"]
    )


def _method(given: dict[str, Any]) -> MethodInfo:
    return MethodInfo(
        name=given["name"],
        parameters=tuple(map(_parameter, given["parameters"])),
        result_type=given["result_type"],
        obstacles=tuple(map(_obstacle, given["obstacles"])),
    )


def model_info(given: dict[str, Any]) -> ModelInfo:
    """Reads the result of `penlight_module_info`."""
    return ModelInfo(
        format=given["format"],
        methods={method["name"]: _method(method) for method in given["methods"]},
        operators={operator["name"]: operator["supported"] for operator in given["operators"]},
        weight_bytes=given["weight_bytes"],
        extra_files={name: text.encode(errors="surrogateescape") for name, text in given["extra_files"].items()},
        warnings=tuple(given["warnings"]),
    )
