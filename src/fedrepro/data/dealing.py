"""Says which client holds each training image, where a user has decided that."""

from dataclasses import dataclass

from fedrepro.data.memo import digest_of
from fedrepro.errors import InputError

NOBODY = -1
Clients = dict[str, list[int]]
"""Each client is listed by name, with the positions of its training images."""


@dataclass(frozen=True)
class Dealing:
    """A dealing is a user's own partition, once it has been checked against the data."""

    names: list[str]
    owners: list[int]
    """A training image's owner is an index into the clients' `names`, or NOBODY."""

    @property
    def digest(self) -> str:
        return digest_of(self.owners)[:16]


def dealing_of(clients: Clients, images: int) -> Dealing:
    """Return who holds each image. Refuse a position that is out of range, or is dealt twice."""
    names = list(clients)
    owners = [NOBODY] * images
    for client, positions in enumerate(clients.values()):
        for position in positions:
            if not 0 <= position < images:
                raise InputError(
                    f"client '{names[client]}' has the position {position}, but the {images:,} "
                    f"training images are at 0 to {images - 1}."
                )
            if owners[position] != NOBODY:
                raise InputError(
                    f"the image at {position} is dealt twice: to client "
                    f"'{names[owners[position]]}', and again to '{names[client]}'."
                )
            owners[position] = client
    return Dealing(names, owners)
