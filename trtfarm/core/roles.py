"""What a token lets its holder do."""

from enum import StrEnum


class Role(StrEnum):
    """Each holds those before it. The values are stored, so they never change."""

    READ = "read"
    SUBMIT = "submit"
    ADMIN = "admin"

    def holds(self, other: "Role") -> bool:
        return list(Role).index(self) >= list(Role).index(other)
