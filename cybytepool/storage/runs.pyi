import numpy as np
from numpy.typing import NDArray
from typing_extensions import Buffer

def describe(offsets: NDArray[np.int64]) -> list[Buffer]: ...
