# Both ports are published on the host's loopback only. docs/install.md says how to open them.
services:
  mosquitto:
    image: eclipse-mosquitto:2
    restart: unless-stopped
    ports: ["127.0.0.1:1883:1883"]
    volumes:
      - ./docker/mosquitto.conf:/mosquitto/config/mosquitto.conf:ro
      - messages:/mosquitto/data
  edge-ne:
    build: .
    restart: unless-stopped
    stop_grace_period: 30s
    depends_on: [mosquitto]
    ports: ["127.0.0.1:8080:8080"]
    environment:
      EDGE_NE_NOTIFY: ${EDGE_NE_NOTIFY:-}
      EDGE_NE_PASSWORD: ${EDGE_NE_PASSWORD:-}
      EDGE_NE_TOKEN: ${EDGE_NE_TOKEN:-}
      TZ: ${TZ:-UTC}
    volumes:
      # The folder and not the file, since an editor replaces the file.
      - ./docker:/etc/edge-ne:ro
      - state:/var/lib/edge-ne
volumes:
  messages:
  state:
