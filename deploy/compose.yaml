# The whole stack on one machine, for trying it. See docs/kubernetes.md.
name: fleetward

x-replica: &replica
  build: { context: .., dockerfile: deploy/Dockerfile }
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 30s
  # The replicas share the ledger's key, which the first of them makes here.
  volumes: ["keys:/data"]
  depends_on:
    kafka: { condition: service_healthy }
    redis: { condition: service_healthy }
    postgres: { condition: service_healthy }

x-settings: &settings
  FLEETWARD_KAFKA: kafka:9092
  FLEETWARD_REDIS_URL: redis://redis:6379
  FLEETWARD_POSTGRES_URL: postgres://postgres@postgres:5432/postgres
  FLEETWARD_POSTGRES_PASSWORD: &password only-for-trying
  FLEETWARD_PARTITIONS: 4
  FLEETWARD_ADMIN_TOKEN: ${FLEETWARD_ADMIN_TOKEN:?make one with openssl rand -hex 32}

services:
  gateway:
    <<: *replica
    command: [serve, --role, "gateway,proxy"]
    ports: ["127.0.0.1:7420:7420"]
    environment:
      <<: *settings
      FLEETWARD_TOKEN: ${FLEETWARD_ADMIN_TOKEN}
      # Passed on from your shell, if they are set there.
      FLEETWARD_OPENAI_API_KEY:
      FLEETWARD_ANTHROPIC_API_KEY:
      FLEETWARD_GOOGLE_API_KEY:
    healthcheck: { test: [CMD, fleetward, status], interval: 5s, start_period: 1m }

  workers:
    <<: *replica
    command: [serve, --role, "detector,gate,recorder"]
    environment: *settings

  # No port of these three is published.
  kafka:
    image: apache/kafka:4.1.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:9092"]
      interval: 10s
      start_period: 1m

  redis:
    image: redis:7
    command: [redis-server, --save, ""]
    healthcheck: { test: [CMD, redis-cli, ping], interval: 5s }

  postgres:
    image: postgres:15
    environment: { POSTGRES_PASSWORD: *password }
    volumes: ["postgres:/var/lib/postgresql/data"]
    # Over TCP, since the image first starts a server that listens only on its socket.
    healthcheck: { test: [CMD, pg_isready, --host, 127.0.0.1], interval: 5s, start_period: 1m }

volumes: { keys: {}, kafka: {}, postgres: {} }
