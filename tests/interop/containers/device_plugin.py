"""Stands in for a device plugin that shares RDMA devices: it offers the kubelet rdma/rails, and gives all
of /dev/infiniband to a container that asks for one. Its few protobuf messages are written by hand."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

SOCKETS = "unix:///var/lib/kubelet/device-plugins"


def message(*fields):
    """Encodes a protobuf message from (field number, bytes) pairs."""
    encoded = bytearray()
    for number, value in fields:
        encoded.append(number << 3 | 2)
        length = len(value)
        while length > 127:
            encoded.append(length & 127 | 128)
            length >>= 7
        encoded += bytes([length]) + value
    return bytes(encoded)


def list_and_watch(request, context):
    yield message(*((1, message((1, b"%d" % share), (2, b"Healthy"))) for share in range(10)))
    threading.Event().wait()


def allocate(request, context):
    """The kubelet asks for one container at a time."""
    nodes = [bytes(path) for path in Path("/dev/infiniband").iterdir()]
    return message((1, message(*((3, message((1, node), (2, node), (3, b"rw"))) for node in nodes))))


if __name__ == "__main__":
    server = grpc.server(ThreadPoolExecutor(4), [grpc.method_handlers_generic_handler("v1beta1.DevicePlugin", {
        "GetDevicePluginOptions": grpc.unary_unary_rpc_method_handler(lambda request, context: b""),
        "ListAndWatch": grpc.unary_stream_rpc_method_handler(list_and_watch),
        "Allocate": grpc.unary_unary_rpc_method_handler(allocate),
    })])
    server.add_insecure_port(f"{SOCKETS}/rails.sock")
    server.start()
    register = grpc.insecure_channel(f"{SOCKETS}/kubelet.sock", [("grpc.default_authority", "localhost")]).unary_unary(
        "/v1beta1.Registration/Register")
    register(message((1, b"v1beta1"), (2, b"rails.sock"), (3, b"rdma/rails")), wait_for_ready=True)
    server.wait_for_termination()
