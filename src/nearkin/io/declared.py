"""What a file itself says about its columns, which beats any guess."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

from nearkin.data import Floats

# A "category" is always a feature. "text" is never a number, but may be an id or free text.
Type: TypeAlias = Literal["number", "category", "text"]
# A "partition" comes from the names of folders, and so is not the table's last column.
Role: TypeAlias = Literal["label", "id", "ignore", "weight", "partition"]


@dataclass(frozen=True)
class Declared:
    """The types and roles of those columns that have them, by name."""

    types: Mapping[str, Type] = field(default_factory=dict)
    roles: Mapping[str, Role] = field(default_factory=dict)
    # One for each row of the file, where the format keeps them outside the columns.
    weights: Floats | None = None

    def having(self, role: Role) -> list[str]:
        return [name for name, own in self.roles.items() if own == role]

    def renamed(self, new: Mapping[str, str]) -> Declared:
        return replace(
            self,
            types={new[name]: own for name, own in self.types.items()},
            roles={new[name]: own for name, own in self.roles.items()},
        )
