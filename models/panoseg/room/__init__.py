"""The room in metres: its surfaces, the sizes of what is in it, and its outline and openings."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from panoseg.room.survey import survey_room as survey_room

# The survey loads on first use, so that `panoseg.room.schema` needs neither torch nor OpenCV.
__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submod_attrs={"survey": ["survey_room"]})
