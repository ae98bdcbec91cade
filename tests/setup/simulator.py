"""ipycam's ONVIF camera. It binds every interface and multicasts, so it starts only in a namespace."""

import os
import threading
from contextlib import contextmanager
from http.server import ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

from tests.servers import free_port

USER, PASSWORD = "viewer", "s3cret:p@ss"


def own_network():
    return str(Path("/proc/self/ns/net").readlink())


@contextmanager
def onvif_camera(**settings):
    """Gives its service, whose methods a test may replace, with its `address` and the `requests` so far."""
    assert os.environ.get("OUTER_NETWORK", own_network()) != own_network(), "run it by test_isolated.py"
    from ipycam import CameraConfig, IPCameraHTTPHandler, ONVIFService, WSDiscoveryServer

    own = {"local_ip": "127.0.0.1", "onvif_port": free_port(), "username": USER, "password": PASSWORD}
    config = CameraConfig(**own | settings)
    service = ONVIFService(config)
    service.address, service.requests = f"http://127.0.0.1:{config.onvif_port}", []

    class Handler(IPCameraHTTPHandler):
        camera = SimpleNamespace(config=config, onvif=service)

        def handle_onvif(self):
            service.requests.append(self.path)
            super().handle_onvif()

    discovery = WSDiscoveryServer(service)
    with ThreadingHTTPServer(("127.0.0.1", config.onvif_port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        discovery.start()
        try:
            yield service
        finally:
            discovery.stop()
            server.shutdown()
