"""The standard gRPC health service, on loopback."""

from concurrent.futures import ThreadPoolExecutor

import grpc
from grpc_health.v1 import health, health_pb2_grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse

from camdot.common.errors import DeploymentError


class Health:
    """Listens on a free port if `port` is 0, and starts as not serving."""

    def __init__(self, port: int) -> None:
        self._service = health.HealthServicer()
        self.set(is_serving=False)
        self._server = grpc.server(ThreadPoolExecutor(2), options=[("grpc.so_reuseport", 0)])
        health_pb2_grpc.add_HealthServicer_to_server(self._service, self._server)
        try:
            self.port: int = self._server.add_insecure_port(f"127.0.0.1:{port}")
        except RuntimeError:
            raise DeploymentError(f"cannot offer the health service on port {port}") from None
        self._server.start()

    def set(self, *, is_serving: bool) -> None:
        self._service.set(
            "", HealthCheckResponse.SERVING if is_serving else HealthCheckResponse.NOT_SERVING
        )


def is_serving(port: int) -> bool:
    with grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)]) as channel:
        try:
            reply = health_pb2_grpc.HealthStub(channel).Check(HealthCheckRequest(), timeout=5)
        except grpc.RpcError:
            return False
    return bool(reply.status == HealthCheckResponse.SERVING)
