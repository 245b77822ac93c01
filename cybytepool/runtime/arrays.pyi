from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

def array_at(
    address: SupportsIndex, start: int, size: int, dtype: np.dtype[Any], owner: object
) -> NDArray[Any]: ...
def address_of(array: NDArray[Any]) -> int: ...
