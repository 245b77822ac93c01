from collections.abc import Iterable

from cybytepool.arrow.arrays import Array, Type

def stream_capsule(type: Type, arrays: Iterable[Array]) -> object: ...
