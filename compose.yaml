# docs/docker.md explains how to use this.
name: visaged

services:
  visaged:
    build: .
    restart: unless-stopped
    init: true
    # ONVIF discovery is multicast, which a bridge does not pass. It also puts the console on the host's own
    # loopback, where it needs no TLS.
    network_mode: host
    environment:
      TZ: ${TZ:-UTC}
    volumes:
      - data:/data
      # - ./settings:/etc/visaged:ro
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true
    ulimits:
      core: 0 # a core dump would hold faces and passwords

volumes:
  data:
