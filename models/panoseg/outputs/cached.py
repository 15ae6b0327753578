"""A `cached_property` without a lock.

Python 3.11's holds one lock for all the objects of a class, so a server would work out only one result at a time.
"""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

_Value = TypeVar("_Value")


class cached_property(Generic[_Value]):
    def __init__(self, compute: Callable[[Any], _Value]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> _Value:
        if instance is None:
            return self  # type: ignore[return-value]  # Read on the class, as `help` does.
        # From now on, Python finds the value in the object's dictionary first.
        value = vars(instance)[self._compute.__name__] = self._compute(instance)
        return value
