"""Keeping Ray on this machine."""

import os


def confine_ray() -> None:
    """Call before Ray starts.

    Ray's API server asks three cloud metadata addresses where it is, even with usage statistics
    off, and a simulation has no other use for it. No public option leaves it out, so this sets
    private names of the one Ray version that Flower pins.
    """
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    # Despite the name, on every system: Ray's ports, which have no password, stay on loopback.
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    from ray._private import ray_constants, services

    for module, name, value in (
        (ray_constants, "ENABLE_RAY_CLUSTER", False),
        (services, "start_api_server", lambda *_, **__: ("", None)),
    ):
        if not hasattr(module, name):
            raise RuntimeError(f"this Ray has no {name}; install the version that Flower pins")
        setattr(module, name, value)
