"""nccl_rank.py LIBNCCL list|send|receive: moves a message over each port that NCCL chooses.

NCCL's public calls need a GPU, but its InfiniBand transport does not. That transport is the table
ncclNetIb, a local symbol, in the layout of NCCL's net_v12.h. All that concerns devices and GIDs
is NCCL's own code.

The first line of output names the devices. For each, the receiver then prints a handle, which the
sender reads from its input. Both print "done" after the message, and end when their input does.
"""

import ctypes
import os
import random
import subprocess
import sys
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from typing import Any, Callable

OPERATIONS = ("name init devices getProperties listen connect accept regMr regMrDmaBuf deregMr "
              "isend irecv iflush test").split()
EXPORTED = "ncclGetVersion"
HANDLE_BYTES = 128
HOST_MEMORY = 1
NO_TRAFFIC_CLASS = -1
TAG = 0
MESSAGE = random.Random(0).randbytes(64 * 1024)


class NcclError(Exception):
    pass


class Properties(ctypes.Structure):
    _fields_ = [("name", c_char_p), ("rest", ctypes.c_char * 1024)]


def offsets(library: str) -> dict[str, int]:
    listing = subprocess.run(["nm", "--no-sort", "--defined-only", library], check=True,
                             capture_output=True, text=True).stdout
    return {name: int(offset, 16) for offset, _, name in map(str.split, listing.splitlines())}


def until_set(attempt: Callable[[Any], None]) -> c_void_p:
    """NCCL never blocks: it leaves its result null, to be called again."""
    result = c_void_p()
    while not result:
        attempt(byref(result))
        os.sched_yield()
    return result


class Transport:
    def __init__(self, library: str) -> None:
        symbols = offsets(library)
        base = ctypes.cast(ctypes.CDLL(library)[EXPORTED], c_void_p).value - symbols[EXPORTED]
        table = (c_void_p * len(OPERATIONS)).from_address(base + symbols["ncclNetIb"])
        self.operations = dict(zip(OPERATIONS, table))
        self.context = c_void_p()
        self.call("init", byref(self.context), c_uint64(1), byref(c_int(NO_TRAFFIC_CLASS)), None, None)

    def call(self, operation: str, *arguments: Any) -> None:
        if result := ctypes.CFUNCTYPE(c_int)(self.operations[operation])(*arguments):
            raise NcclError(f"{operation} failed with result {result}")

    def devices(self) -> list[str]:
        count, properties, names = c_int(), Properties(), []
        self.call("devices", byref(count))
        for device in range(count.value):
            self.call("getProperties", device, byref(properties))
            names.append(properties.name.decode())
        return names

    def register(self, connection: c_void_p, buffer: ctypes.Array) -> c_void_p:
        region = c_void_p()
        self.call("regMr", connection, buffer, c_size_t(len(buffer)), HOST_MEMORY, byref(region))
        return region

    def complete(self, request: c_void_p) -> None:
        until_set(lambda done: self.call("test", request, done, byref(c_int())))

    def send(self, device: int, buffer: ctypes.Array) -> None:
        handle = ctypes.create_string_buffer(bytes.fromhex(input()), HANDLE_BYTES)
        connection = until_set(lambda result: self.call(
            "connect", self.context, device, handle, result, byref(c_void_p())))
        region = self.register(connection, buffer)
        self.complete(until_set(lambda result: self.call(
            "isend", connection, buffer, c_size_t(len(buffer)), TAG, region, None, result)))

    def receive(self, device: int, buffer: ctypes.Array) -> None:
        handle, listener = ctypes.create_string_buffer(HANDLE_BYTES), c_void_p()
        self.call("listen", self.context, device, handle, byref(listener))
        print(handle.raw.hex(), flush=True)
        connection = until_set(lambda result: self.call("accept", listener, result, byref(c_void_p())))
        region = self.register(connection, buffer)
        self.complete(until_set(lambda result: self.call(
            "irecv", connection, 1, byref(ctypes.pointer(buffer)), byref(c_size_t(len(buffer))),
            byref(c_int(TAG)), byref(region), byref(c_void_p()), result)))


def main(library: str, role: str) -> None:
    transport = Transport(library)
    print(*(devices := transport.devices()), flush=True)
    if role == "list":
        return
    # They stay registered, and so must outlive the loop.
    buffers = [ctypes.create_string_buffer(MESSAGE if role == "send" else b"", len(MESSAGE)) for _ in devices]
    for device, buffer in enumerate(buffers):
        getattr(transport, role)(device, buffer)
        if buffer.raw != MESSAGE:
            raise NcclError("the message is corrupt")
        print("done", flush=True)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except NcclError as error:
        print(error, flush=True)
    # The peer may still need this side's queue pairs.
    sys.stdin.read()
