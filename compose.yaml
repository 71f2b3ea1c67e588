# A matcher's service mounts the volume `socket` and joins the group 10001.
services:
  edgepad:
    build: .
    restart: unless-stopped
    # Remove this for MQTT or TCP.
    network_mode: none
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    volumes:
      - ./examples/container.toml:/etc/edgepad/edgepad.toml:ro
      - socket:/run/edgepad
      - log:/var/log/edgepad
      - state:/var/lib/edgepad
    healthcheck:
      test: [CMD, edgepad, health, --socket, /run/edgepad/edgepad.sock]
      interval: 10s
      timeout: 5s
      start_period: 20s

volumes:
  socket:
  log:
  state:
