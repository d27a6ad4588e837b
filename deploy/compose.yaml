# Three nodes on one machine, at ports 8751 to 8753. This file has not been run with a Docker engine.
#
#   export POSTGRES_PASSWORD=$(openssl rand -hex 16)    # keep it: the database is made with it
#   docker compose -f deploy/compose.yaml up --build --wait
#   docker compose -f deploy/compose.yaml exec node-1 skillway keys create me --role call,publish
name: skillway

x-node: &node
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  # `--role api` only answers requests, and `--role worker` only works.
  command: [serve, --listen, "0.0.0.0:8750", --role, all]
  environment:
    SKILLWAY_CONFIG: /etc/skillway/config.toml
    SKILLWAY_STORE_URL: postgres://skillway:${POSTGRES_PASSWORD:?set it to letters and digits}@postgres:5432/skillway
  # A node's state folder holds only copies, so it needs no volume.
  volumes:
    - ./compose.toml:/etc/skillway/config.toml:ro
    - models:/var/cache/skillway
  depends_on:
    postgres: {condition: service_healthy}
    temporal: {condition: service_healthy}
  healthcheck:
    test: [CMD, curl, --fail, --silent, --max-time, "4", "http://127.0.0.1:8750/readyz"]
    interval: 5s
    timeout: 5s
    retries: 3
    start_period: 2m
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Longer than `drain_timeout` under [serve].
  stop_grace_period: 40s
  restart: unless-stopped

services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: skillway
      POSTGRES_DB: skillway
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to letters and digits}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that first sets the database up listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, skillway, --dbname, skillway]
      interval: 2s
      retries: 30
    restart: unless-stopped

  # Temporal's development server, on one SQLite file. For production, point compose.toml at a Temporal service.
  temporal:
    image: temporalio/temporal:1.8.1
    command: [server, start-dev, --headless, --ip, 0.0.0.0, --db-filename, /home/temporal/temporal.db]
    volumes:
      - temporal:/home/temporal
    healthcheck:
      test: [CMD, temporal, operator, namespace, describe, --namespace, default, --address, "127.0.0.1:7233"]
      interval: 2s
      retries: 30
    restart: unless-stopped

  node-1:
    <<: *node
    ports: ["127.0.0.1:8751:8750"]
  node-2:
    <<: *node
    ports: ["127.0.0.1:8752:8750"]
  node-3:
    <<: *node
    ports: ["127.0.0.1:8753:8750"]

volumes:
  models:
  postgres:
  temporal:
