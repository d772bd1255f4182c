"""Take the tensors from a checkpoint that pickles a whole model, without running anything that it names."""

from __future__ import annotations

import io
import pickle
import zipfile
from collections import OrderedDict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

STORAGE_TYPES = {
    f"{name}Storage": getattr(torch, name.lower()) for name in ("Half", "Float", "Double", "Long")
}


class Inert:
    """Stands in for every class and function, and only keeps the attributes that it is given."""

    def __init__(self, *arguments: Any) -> None:
        pass


class TensorReader(pickle.Unpickler):
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive
        self.root = archive.namelist()[0].split("/")[0]
        super().__init__(io.BytesIO(archive.read(f"{self.root}/data.pkl")))

    def find_class(self, module: str, name: str) -> Any:
        stand_ins = {
            **STORAGE_TYPES,
            "OrderedDict": OrderedDict,
            "_rebuild_tensor_v2": lambda flat, offset, size, stride, *_: flat.as_strided(
                size, stride, offset
            ),
            "_rebuild_parameter": lambda tensor, *_: tensor,
        }
        return stand_ins.get(name, Inert)

    def persistent_load(self, storage: tuple[Any, ...]) -> torch.Tensor:
        _, dtype, key, *_ = storage
        return torch.frombuffer(bytearray(self.archive.read(f"{self.root}/data/{key}")), dtype=dtype)


def read_state_dict(checkpoint: Path) -> dict[str, torch.Tensor]:
    with zipfile.ZipFile(checkpoint) as archive:
        return dict(_named_tensors(TensorReader(archive).load()["model"]))


def _named_tensors(module: Any, prefix: str = "") -> Iterator[tuple[str, torch.Tensor]]:
    for name, tensor in (module._parameters | module._buffers).items():
        if tensor is not None:
            yield prefix + name, tensor
    for name, child in module._modules.items():
        yield from _named_tensors(child, f"{prefix}{name}.")
