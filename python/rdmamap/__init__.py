# SPDX-License-Identifier: BSD-2-Clause
"""Finds the RDMA device, port and GID index behind an address.

    rdmamap.lookup("10.0.0.1").gid_index
    rdmamap.route("10.0.0.2").device
    rdmamap.rails(gpu=0)
    os.environ.update(rdmamap.env("nccl"))
    for event in rdmamap.watch("bond0"): ...

The package needs librdmamap, and works with or without the daemon. Each of these functions opens the
map again, so keep a Map if you ask many questions. If there is no active answer, a lookup raises
NoAnswer, whose reason says why.
"""

from ._answer import Answer, Route, long_gid
from ._errors import Error, NoAnswer, NoMap, NotInstalled
from ._map import Map
from ._map import TransientMap as _TransientMap
from ._watch import Event, Watch
from ._words import Address, EnvOptions, Filters, Target

__version__ = "0.3.0"

__all__ = [
    "Address", "Answer", "EnvOptions", "Error", "Event", "Filters", "Map", "NoAnswer", "NoMap", "NotInstalled",
    "Route", "Target", "Watch", "env", "long_gid", "lookup", "lookup_all", "rails", "route", "route_all", "show",
    "watch",
]

_map = _TransientMap()
lookup = _map.lookup
lookup_all = _map.lookup_all
show = _map.show
route = _map.route
route_all = _map.route_all
rails = _map.rails
watch = _map.watch
env = _map.env
