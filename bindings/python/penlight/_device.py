"""Reports on the device that a module runs on. Later releases may add fields."""

from dataclasses import dataclass, fields
from typing import Any, Literal, TypeVar


@dataclass(frozen=True, kw_only=True)
class DeviceStatus:
    """Which device a module is on now, and what it has done there since it was loaded."""

    device: Literal["cpu", "vulkan"]
    name: str
    """Of the GPU."""
    reason: str
    """Why "auto" is on the CPU."""
    submits: int
    cpu_fallback_nodes: int
    """Primitives that ran on the CPU between the GPU's."""


@dataclass(frozen=True, kw_only=True)
class DeviceMismatch:
    """The first primitive whose result on the GPU is not the CPU's."""

    layer: str
    op: str
    """Such as "aten::conv2d"."""
    primitive: str
    error: float
    """The largest difference, over the largest magnitude of the CPU's result."""


Report = TypeVar("Report", DeviceStatus, DeviceMismatch)


def report(kind: type[Report], values: dict[str, Any]) -> Report:
    return kind(**{field.name: values[field.name] for field in fields(kind)})
