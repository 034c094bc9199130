# docker compose -f configs/compose.yaml up --build
name: termgate

services:
  termgate:
    build:
      context: ..
      dockerfile: configs/Dockerfile
    user: "10001:10001"
    # Inside the container termgate listens on every interface, without TLS.
    # That is safe only while the port is published on 127.0.0.1 alone.
    command: [serve, --host, 0.0.0.0, --behind-proxy]
    ports: ["127.0.0.1:8000:8000"]
    environment:
      APPROVAL_MODE: ${APPROVAL_MODE:-inspect}
      # Required, since a generated token would stay in the container's log.
      AUTH_TOKEN: ${AUTH_TOKEN:?make one with termgate token}
      TERMGATE_OPERATOR_TOKEN: ${TERMGATE_OPERATOR_TOKEN:?make one with termgate token}
      DEEPSEEK_API_KEY: ${DEEPSEEK_API_KEY:-}
    volumes:
      - ${WORKSPACE:-./workspace}:/workspace:ro
      - state:/var/lib/termgate
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    init: true # reaps the background jobs that commands leave behind
    healthcheck:
      test: [CMD, curl, -fsS, "http://127.0.0.1:8000/health"]
    restart: unless-stopped

volumes:
  state:
