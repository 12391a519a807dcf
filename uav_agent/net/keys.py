"""CURVE keys: one folder for each party, with its own secret and the public keys that it needs."""

import re
import secrets
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import msgspec
import zmq
from msgspec import Meta

from uav_agent.errors import InputError, command, unknown
from uav_agent.net.wire import Name
from uav_agent.system.files import replacing

Role = Literal["device", "server", "operator"]
Z85 = Annotated[str, Meta(pattern=r"\A[0-9a-zA-Z.\-:+=^!/*?&<>()\[\]{}@%$#]{40}\Z")]

_OWN_FILE = "key.json"
_TRUSTED_FILE = "trusted.json"


class Identity(NamedTuple):
    """Whose key a message came with."""

    role: Role
    name: str


DRONE = Identity("server", "onboard")  # any process that holds the drone's own key
OPERATOR = Identity("operator", "operator")


def may_speak_as(identity: Identity | None, role: Role, name: str) -> bool:
    """A key speaks for its holder alone. The drone's also speaks for simulated peers."""
    return (
        identity is None or identity == (role, name) or (identity == DRONE and role != "operator")
    )


class OwnKey(msgspec.Struct, frozen=True):
    format_version: Literal[1]
    role: Role
    name: Name
    public_key: Z85
    secret_key: Z85
    drone_public_key: Z85

    @property
    def identity(self) -> Identity:
        return Identity(self.role, self.name)


class _Trusted(msgspec.Struct):
    format_version: Literal[1]
    keys: dict[Z85, Identity]


def read_own_key(folder: Path) -> OwnKey:
    if (folder / "drone" / _OWN_FILE).exists():
        raise InputError(f"{folder} holds every party's keys; give one, such as {folder / 'drone'}")
    return _read(folder / _OWN_FILE, OwnKey)


def read_trusted(drone_folder: Path) -> dict[str, Identity]:
    """The holder of each public key that the drone admits."""
    holder = read_own_key(drone_folder).identity
    if holder != DRONE:
        raise InputError(f"{drone_folder} is for {holder.name!r}; this needs the drone's folder")
    return _read(drone_folder / _TRUSTED_FILE, _Trusted).keys


def trusted_version(drone_folder: Path) -> int:
    """Changes whenever the list of admitted keys does."""
    return (drone_folder / _TRUSTED_FILE).stat().st_ctime_ns


def folder_of(root: Path, party: Identity) -> Path:
    if party in (DRONE, OPERATOR):
        return root / ("drone" if party == DRONE else "operator")
    return root / f"{party.role}s" / re.sub(r"\A\.|[^\w.-]", "_", party.name)


def update_keys(
    root: Path, add: Iterable[Identity] = (), revoke: Iterable[str] = ()
) -> dict[Identity, Path]:
    """Revoke keys by name, then make those that are missing. Gives each party's folder."""
    drone = folder_of(root, DRONE)
    if not drone.exists() and any(any(root.glob("*/" * n + _OWN_FILE)) for n in range(3)):
        raise InputError(f"{root} holds keys, but not {drone}; put that back to add to them")
    trusted = read_trusted(drone) if drone.exists() else {}
    names = {party.name for party in trusted.values()} - {DRONE.name}
    revoked = set(revoke)
    for name in revoked - names:
        raise unknown("key", name, names)
    kept = {key: party for key, party in trusted.items() if party.name not in revoked}
    new = [p for p in dict.fromkeys([DRONE, OPERATOR, *add]) if p not in kept.values()]
    _check_apart(root, [*kept.values(), *new])
    for key in trusted.keys() - kept.keys():
        shutil.rmtree(folder_of(root, trusted[key]), ignore_errors=True)  # it may have been moved
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    for party in new:
        public, secret = (key.decode() for key in zmq.curve_keypair())
        kept[public] = party
        drone_key = next(key for key, holder in kept.items() if holder == DRONE)
        own = OwnKey(1, party.role, party.name, public, secret, drone_key)
        _write(folder_of(root, party) / _OWN_FILE, own)
    _write(drone / _TRUSTED_FILE, _Trusted(1, kept))
    return {party: folder_of(root, party) for party in kept.values()}


def own_name(name: str | None, folder: Path | None, role: Role) -> str:
    """A party's name: that of its key if it has one, else as given, else a new one."""
    holder = read_own_key(folder).identity if folder else None
    if name is None:
        name = holder.name if holder else f"{role}-{secrets.token_hex(2)}"
    if holder and not may_speak_as(holder, role, name):
        raise InputError(
            f"{folder} is the key of the {holder.role} {holder.name!r}, not of a {role} {name!r}"
        )
    return _check_name(name)


def _check_name(name: str) -> str:
    try:
        return str(msgspec.convert(name, Name))
    except ValueError:
        raise InputError(f"the name {name!r} must be 1 to 64 printable characters") from None


def _check_apart(root: Path, parties: list[Identity]) -> None:
    """No two may share a name, or a folder on a disk that ignores letter case."""
    seen: dict[str, Identity] = {}
    for party in parties:
        label = folder_of(root, party._replace(role="device")).name.casefold()
        if (other := seen.setdefault(label, party)) != party:
            raise InputError(f"the name {party.name!r} is too like the {other.role} {other.name!r}")
        _check_name(party.name)


def _read[File](path: Path, kind: type[File]) -> File:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; make keys with {command('keys')}") from None
    except ValueError as error:
        raise InputError(f"{path} is not a key file from {command('keys')}: {error}") from None


def _write(path: Path, content: msgspec.Struct) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with replacing(path, 0o600) as draft:
        draft.write_bytes(msgspec.json.format(msgspec.json.encode(content)) + b"\n")
