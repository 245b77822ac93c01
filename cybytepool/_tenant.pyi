from typing_extensions import disjoint_base

from cybytepool._pool import ByteBlockPool
from cybytepool.storage.files import Path

@disjoint_base
class Tenant:
    @property
    def pool(self) -> ByteBlockPool: ...
    def save(self, path: Path) -> None: ...
