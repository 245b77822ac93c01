from typing_extensions import disjoint_base

from cybytepool._pool import ByteBlockPool

@disjoint_base
class Tenant:
    @property
    def pool(self) -> ByteBlockPool: ...
