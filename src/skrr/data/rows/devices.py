"""Find a GPU, through PyTorch or CuPy."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from skrr.runtime.arrays import Array, Floats

Place = Callable[[Floats], Array]  # copies an array to a device


def open_device(device: str) -> Place | None:
    """Return a function that copies to the device, or None for the CPU."""
    if not (isinstance(device, str) and re.fullmatch(r"cpu|cuda(:\d+)?", device)):
        raise ValueError(f"device must be 'cpu', 'cuda' or such as 'cuda:1', not {device!r}")
    return None if device == "cpu" else _open_cuda(device)


def made_current(place: Place | None) -> AbstractContextManager[Any]:
    """CuPy computes on the thread's current device, which this context sets and then restores."""
    return place.cupy.cuda.Device(place.index) if isinstance(place, _CupyPlace) else nullcontext()


def _open_cuda(device: str) -> Place:
    index, faults = int(device.partition(":")[2] or 0), []
    for name, opener in (("torch", _open_torch), ("cupy", _open_cupy)):
        if find_spec(name):
            count, place = opener(import_module(name), index)
            if index < count:
                return place
            faults.append(f"{name} finds {count} GPU{'s' * (count != 1)}")
    fault = (
        " and ".join(faults)
        or "neither PyTorch nor CuPy is installed (skrr's extra [gpu] brings PyTorch)"
    )
    raise ValueError(f"device {device!r} is not there: {fault}")


def _open_torch(torch: Any, index: int) -> tuple[int, Place]:
    def place(array: Floats) -> Array:
        # PyTorch takes neither a read-only array nor one that runs backward.
        is_plain = array.flags.writeable and min(array.strides) > 0
        return torch.asarray(array if is_plain else np.array(array), device=f"cuda:{index}")

    return torch.cuda.device_count(), place


def _open_cupy(cupy: Any, index: int) -> tuple[int, Place]:
    count = cupy.cuda.runtime.getDeviceCount() if cupy.cuda.is_available() else 0
    return count, _CupyPlace(cupy, index)


@dataclass(frozen=True)
class _CupyPlace:
    cupy: Any
    index: int

    def __call__(self, array: Floats) -> Array:
        with made_current(self):
            return self.cupy.asarray(array)
