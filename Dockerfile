# docs/docker.md explains how to use this. PyAV bundles GPL encoders, so read it before you publish the image.
FROM python:3.14-slim

WORKDIR /opt/visaged
COPY pyproject.toml README.md ./
COPY daemon daemon
COPY plugins plugins
RUN python -m pip install --no-cache-dir --root-user-action=ignore . \
    && install -d -m 700 -o 10001 -g 10001 /data

USER 10001:10001
WORKDIR /data
VOLUME /data
ENV HOME=/data \
    VISAGED_DATA_DIR=/data/visaged \
    XDG_CACHE_HOME=/data/cache \
    HEALTH_ADDRESS=127.0.0.1:9570

# The first start downloads the models. http.client, unlike urllib, ignores the proxy that they may need.
HEALTHCHECK --interval=30s --timeout=10s --start-period=15m CMD ["python", "-c", "\
import http.client, os, sys; \
daemon = http.client.HTTPConnection(os.environ['HEALTH_ADDRESS']); \
daemon.request('GET', '/healthz'); \
sys.exit(daemon.getresponse().status != 200)"]

ENTRYPOINT ["visaged"]
CMD ["run"]
