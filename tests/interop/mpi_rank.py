"""mpi_rank.py LIBMPI sendrecv|put: one of two ranks, which swap a message in that way and check it.

It calls Open MPI through ctypes, so that one program serves every build and needs no headers.
MPI ends the program at any error, so no result is tested.
"""

import ctypes
import os
import random
import sys
from ctypes import byref, c_int, c_ssize_t, c_void_p
from typing import Any

MESSAGE_BYTES = 256 * 1024
TAG = 0


def message_of(rank: int) -> bytes:
    return random.Random(rank).randbytes(MESSAGE_BYTES)


def constant(mpi: ctypes.CDLL, name: str) -> Any:
    return byref(ctypes.c_char.in_dll(mpi, f"ompi_mpi_{name}"))


def sendrecv(mpi: ctypes.CDLL, peer: int, message: bytes, received: ctypes.Array) -> None:
    byte = constant(mpi, "byte")
    mpi.MPI_Sendrecv(message, len(message), byte, peer, TAG, received, len(received), byte, peer, TAG,
                     constant(mpi, "comm_world"), None)


def put(mpi: ctypes.CDLL, peer: int, message: bytes, received: ctypes.Array) -> None:
    byte, window = constant(mpi, "byte"), c_void_p()
    mpi.MPI_Win_create(received, c_ssize_t(len(received)), 1, constant(mpi, "info_null"),
                       constant(mpi, "comm_world"), byref(window))
    mpi.MPI_Win_fence(0, window)
    mpi.MPI_Put(message, len(message), byte, peer, c_ssize_t(0), len(message), byte, window)
    mpi.MPI_Win_fence(0, window)
    mpi.MPI_Win_free(byref(window))


def main(library: str, way: str) -> int:
    mpi = ctypes.CDLL(library, ctypes.RTLD_GLOBAL)
    rank, received = c_int(), ctypes.create_string_buffer(MESSAGE_BYTES)
    mpi.MPI_Init(None, None)
    mpi.MPI_Comm_rank(constant(mpi, "comm_world"), byref(rank))
    peer = 1 - rank.value
    {"sendrecv": sendrecv, "put": put}[way](mpi, peer, message_of(rank.value), received)
    mpi.MPI_Finalize()
    if received.raw != message_of(peer):
        print("the message is corrupt", file=sys.stderr)
        return 1
    print(f"{os.uname().nodename} has its message")
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
