"""Names the object that a guarded method is called on, and sends none of its state."""

import hashlib
import inspect
import os
import pickle
import weakref

from ._link.entry import in_letters

#: Without it, a weak secret in an object could be guessed from the object's name.
_KEY = os.urandom(32)
_MOST_BYTES = 1 << 20
_MOST_PINNED = 1024

_names: dict[int, str] = {}
#: Objects that take no weak reference. Keeping one keeps its id from being reused.
_pinned: dict[int, tuple[object, str]] = {}


def name_of(receiver: object) -> object:
    """Objects that start out alike share a name, and each keeps its own as its state moves on."""
    if isinstance(receiver, type):
        return receiver.__qualname__
    # Not `hasattr`: a proxy claims to have every attribute.
    if inspect.getattr_static(receiver, "fleetward_id", None) is not None:
        return receiver.fleetward_id  # type: ignore[attr-defined]
    key = id(receiver)
    if known := _names.get(key) or _pinned.get(key, (None, ""))[1]:
        return known
    name = f"{type(receiver).__name__} {in_letters(_fingerprint(receiver))}"
    try:
        weakref.finalize(receiver, _names.pop, key, None).atexit = False
    except TypeError:
        for forgotten in list(_pinned)[:-_MOST_PINNED]:
            _pinned.pop(forgotten, None)
        return _pinned.setdefault(key, (receiver, name))[1]
    return _names.setdefault(key, name)


def _fingerprint(receiver: object) -> str:
    """An object that cannot be read whole, such as one with a connection, is like no other."""
    state = _Hash()
    pickler = _Pickler(state)
    pickler.fast = True  # Equal values give equal bytes, whether or not they are shared.
    try:
        pickler.dump(receiver)
    except Exception:
        return os.urandom(8).hex()
    return state.digest.hexdigest()


class _Pickler(pickle.Pickler):
    def persistent_id(self, value: object) -> str | None:
        """A class need not be importable, since nothing is ever unpickled."""
        return f"{value.__module__}.{value.__qualname__}" if isinstance(value, type) else None


class _Hash:
    def __init__(self) -> None:
        self.digest = hashlib.blake2b(key=_KEY, digest_size=8)
        self._size = 0

    def write(self, data: bytes) -> None:
        self._size += memoryview(data).nbytes
        if self._size > _MOST_BYTES:
            raise OverflowError
        self.digest.update(data)
