"""Other projects' tensors under our names."""

import re
from collections.abc import Mapping

from safetensors import safe_open
from torch import Tensor

from panoseg import hub


def pretrained(repo: str, prefix: str | tuple[str, ...] = "") -> dict[str, Tensor]:
    """The tensors of a hub model whose names start with `prefix`, mapped from the file and not copied."""
    with safe_open(hub.download(repo), "pt") as file:
        names = file.keys()
        return {name: file.get_tensor(name) for name in names if name.startswith(prefix)}


def renamed(state: Mapping[str, Tensor], rules: Mapping[str, str]) -> dict[str, Tensor]:
    """Apply each regular expression in `rules` to each name, in order."""

    def rename(name: str) -> str:
        for pattern, replacement in rules.items():
            name = re.sub(pattern, replacement, name)
        return name

    return {rename(name): tensor for name, tensor in state.items()}
