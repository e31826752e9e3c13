# A Collector, Counterfoil and PostgreSQL on one machine. See docs/operating/install.md.
name: counterfoil

x-counterfoil: &counterfoil
  build: ..
  volumes: [home:/data]

services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: counterfoil
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    volumes: [ledger:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, counterfoil]
      interval: 2s
      retries: 30
    restart: unless-stopped

  # Beside PostgreSQL, serve makes no keys of its own.
  keys:
    <<: *counterfoil
    command: [init]

  counterfoil:
    <<: *counterfoil
    # Port 8470 is published on the host's loopback alone. Before you publish it further,
    # put --tls-cert and --tls-key in place of --plaintext.
    command: [serve, --otlp-http, "localhost:14318", --otlp-grpc, "off", --listen, ":8470", --plaintext]
    environment:
      COUNTERFOIL_DATABASE: postgres://counterfoil@postgres/counterfoil
      PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
      DATAHUB_GMS_URL: ${DATAHUB_GMS_URL:-}
      DATAHUB_GMS_TOKEN: ${DATAHUB_GMS_TOKEN:-}
    # The first two are the Collector's, and take spans from anyone who can reach them.
    ports: ["127.0.0.1:4317:4317", "127.0.0.1:4318:4318", "127.0.0.1:8470:8470"]
    depends_on:
      postgres: {condition: service_healthy}
      keys: {condition: service_completed_successfully}
    stop_grace_period: 30s
    restart: unless-stopped

  collector:
    image: otel/opentelemetry-collector:0.165.0
    command: [--config, /etc/collector.yaml]
    volumes: [./collector.yaml:/etc/collector.yaml:ro]
    # On Counterfoil's loopback it needs no token.
    network_mode: service:counterfoil
    restart: unless-stopped

volumes:
  home:
  ledger:
