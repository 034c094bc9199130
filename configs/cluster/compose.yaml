# Three gateways on one PostgreSQL ledger, behind nginx, on one machine:
#   docker compose -f configs/cluster/compose.yaml up --build
# docs/deploy.md says what differs when each has a machine of its own.
name: termgate-cluster

x-image: &image
  build:
    context: ../..
    dockerfile: configs/Dockerfile
  user: "10001:10001"
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-environment: &environment
  APPROVAL_MODE: ${APPROVAL_MODE:-inspect}
  AUTH_TOKEN: ${AUTH_TOKEN:?make one with termgate token}
  TERMGATE_OPERATOR_TOKEN: ${TERMGATE_OPERATOR_TOKEN:?make one with termgate token}
  TERMGATE_LEDGER: postgres://termgate:${POSTGRES_PASSWORD:?make one with termgate token}@postgres/termgate

x-gateway: &gateway
  <<: *image
  # Each gateway has a state directory of its own, with a copy of the one key.
  entrypoint:
    - sh
    - -ec
    - |
      install -m 600 /shared/termgate/receipt.key /var/lib/termgate/
      exec termgate serve --host 0.0.0.0 --peer-url "https://$$(hostname):8000" \
        --tls-cert /shared/cert.pem --tls-key /shared/key.pem --public-url http://localhost:8000
  environment: *environment
  volumes:
    - ${WORKSPACE:-../workspace}:/workspace:ro
    - shared:/shared:ro
  init: true # reaps the background jobs that commands leave behind
  depends_on:
    keys: {condition: service_completed_successfully}
  healthcheck:
    test: [CMD, curl, -fsSk, "https://127.0.0.1:8000/health"]
    interval: 5s
  restart: unless-stopped

services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: termgate
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, termgate]
      interval: 2s
      retries: 30
    restart: unless-stopped

  # Makes the tables, receipt.key, and the certificate that the gateways use among themselves.
  keys:
    <<: *image
    entrypoint:
      - sh
      - -ec
      - |
        cd /var/lib/termgate
        XDG_STATE_HOME=$$PWD termgate receipt key
        [ -e cert.pem ] || openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes \
          -subj /CN=termgate -days 3650 -keyout key.pem -out cert.pem
    environment: *environment
    volumes: ["shared:/var/lib/termgate"]
    depends_on:
      postgres: {condition: service_healthy}

  gateway-1: {<<: *gateway, hostname: gateway-1}
  gateway-2: {<<: *gateway, hostname: gateway-2}
  gateway-3: {<<: *gateway, hostname: gateway-3}

  nginx:
    image: nginx:stable
    # Clients reach it without TLS, which is safe only while the port is published on 127.0.0.1 alone.
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["./nginx.conf:/etc/nginx/conf.d/default.conf:ro"]
    depends_on:
      gateway-1: {condition: service_healthy}
      gateway-2: {condition: service_healthy}
      gateway-3: {condition: service_healthy}
    restart: unless-stopped

volumes:
  postgres:
  shared:
