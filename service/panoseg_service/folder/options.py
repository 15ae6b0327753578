"""What a result depends on, apart from its input files."""

from dataclasses import dataclass

from panoseg.options import BackendName, Format, Precision


@dataclass(frozen=True)
class Options:
    model: str
    backend: BackendName
    precision: Precision
    refine: bool
    depth_unit: str | None
    format: Format
    max_width: int | None
