"""One thin adapter for each gateway's contract. `policy` decides what they block."""

from grideguard.server.gateways import lakera, litellm, moderations, nemo, portkey

ROUTERS = tuple(adapter.router for adapter in (litellm, moderations, lakera, nemo, portkey))
