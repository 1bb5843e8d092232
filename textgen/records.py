"""Explicit mappings between objects and JSON records.

Model files and `--json` output are public formats. Their keys are listed in a `RecordSchema`, so
renaming an attribute or adding a field cannot change them by accident.
"""

from collections.abc import Callable, Mapping
from typing import Any


class RecordSchema:
    """The keys of one kind of record, in order, and the attribute that each key holds.

    Args:
        **attribute_by_key: `key="attribute"` for each key of the record.
    """

    def __init__(self, **attribute_by_key: str) -> None:
        self.attribute_by_key = attribute_by_key

    def serialize(self, instance: object) -> dict[str, Any]:
        """Return the record for `instance`."""
        return {key: getattr(instance, name) for key, name in self.attribute_by_key.items()}

    def deserialize[Instance](
        self, factory: Callable[..., Instance], record: Mapping[str, Any], /, **extra: Any
    ) -> Instance:
        """Call `factory` with the values of `record` and with `extra`, as keyword arguments.

        Raises:
            KeyError: If `record` has a key that the schema does not list.
        """
        arguments = {self.attribute_by_key[key]: value for key, value in record.items()}
        return factory(**arguments, **extra)
