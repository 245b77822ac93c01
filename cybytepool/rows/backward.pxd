# Finding a stream's last rows from its end alone, though a row can be read only forwards.
#
# Any byte might begin a row, so each is tried as one, from the last backwards. Most such readings
# miss the stream's end, or fall into step with the true one. Among as many bytes as the longest
# row has, one does begin a row. So if all the readings from so many that reach the end have the
# same last rows, those are the true ones. If they never agree, nothing is guessed.

from libc.stdint cimport int64_t

from cybytepool.rows.tails cimport Tails
from cybytepool.storage.sections cimport Sink
from cybytepool.structs cimport Streams


# It returns whether it found them. It tries no more bytes than the stream must have rows.
cdef bint read_from_end(Tails tails, const Streams* streams, int64_t id, Sink* out) except -1 nogil
