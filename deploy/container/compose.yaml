# One machine: Kafka, PostgreSQL, a warden, an executor, and an agent under gVisor with its model.
# docs/install.md has the steps. This Kafka has no ACLs, so the agent signs its requests.
name: warden

x-locked: &locked
  user: ${OWNER:?the uid:gid that owns ./config}
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-ours: &ours
  <<: *locked
  image: warden
  build: {context: ../.., dockerfile: deploy/container/Containerfile}
  init: true

x-warden-settings: &warden-settings
  WARDEN_CONFIG: /etc/warden/warden.yaml
  WARDEN_KAFKA: kafka:9092
  WARDEN_POSTGRES: host=postgres dbname=warden user=warden password=${WARDEN_PASSWORD:?}

services:
  kafka:
    image: docker.io/apache/kafka:4.1.0
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-cluster.sh, cluster-id, --bootstrap-server, "localhost:9092"]
      timeout: 30s
      start_period: 2m
    networks:
      servers:
      agents: {ipv4_address: 172.30.80.2}

  postgres:
    image: docker.io/library/postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_DB: warden
      POSTGRES_USER: owner
      POSTGRES_PASSWORD: ${OWNER_PASSWORD:?}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, localhost, --username, owner, --dbname, warden]
      interval: 5s
      start_period: 1m
    networks: [database]

  # Runs at each start. It alone has the password of the tables' owner.
  setup:
    <<: *ours
    command:
      - sh
      - -ec
      - warden migrate; warden topics --create; warden executor enrol first --key "$$EXECUTOR_KEY"
    environment:
      <<: *warden-settings
      WARDEN_POSTGRES_OWNER: host=postgres dbname=warden user=owner password=${OWNER_PASSWORD:?}
      EXECUTOR_KEY: ${EXECUTOR_KEY:?the public key that warden init printed}
    volumes:
      - ./config/warden.yaml:/etc/warden/warden.yaml:ro
      - ./config/rules.yaml:/etc/warden/rules.yaml:ro
    depends_on:
      kafka: {condition: service_healthy}
      postgres: {condition: service_healthy}
    networks: [servers, database]

  warden:
    <<: *ours
    restart: unless-stopped
    command: [warden, serve]
    environment:
      <<: *warden-settings
      WARDEN_LISTEN: 0.0.0.0:8480
      WARDEN_CHECKPOINT_FILE: /var/lib/warden/checkpoints.jsonl
    volumes:
      - ./config/warden.yaml:/etc/warden/warden.yaml:ro
      - ./config/warden.key:/etc/warden/warden.key:ro
      - ./config/rules.yaml:/etc/warden/rules.yaml:ro
      - ./config/checkpoints:/var/lib/warden
    ports: ["127.0.0.1:8480:8480"]
    stop_grace_period: 15s
    depends_on:
      setup: {condition: service_completed_successfully}
    networks: [servers, database, outside]

  executor:
    <<: *ours
    restart: unless-stopped
    command: [warden-executor, serve, --config, /etc/warden/executor.yaml]
    # Docker's own profiles forbid the namespaces that a sandbox is made of.
    security_opt:
      - no-new-privileges:true
      - seccomp=unconfined
      - apparmor=unconfined
      - systempaths=unconfined
    environment:
      WARDEN_KAFKA: kafka:9092
      WARDEN_URL: http://warden:8480
      WARDEN_EXECUTOR_ACCEPT_MISSING: cgroups # a container's are read-only
    mem_limit: 4g
    pids_limit: 2048
    volumes:
      - ./config/executor.yaml:/etc/warden/executor.yaml:ro
      - ./config/executor.key:/etc/warden/executor.key:ro
      - ./config/data:/etc/warden/data
    stop_grace_period: 15s
    depends_on: [warden]
    networks: [servers, outside]

  # Your model's server, or a proxy to its API that adds the key.
  model:
    profiles: [agent]
    image: ${MODEL_IMAGE:-your-model}
    networks:
      outside:
      agents: {ipv4_address: 172.30.80.3}

  agent:
    <<: *locked
    profiles: [agent]
    image: ${AGENT_IMAGE:-your-agent}
    runtime: runsc
    environment:
      WARDEN_KAFKA: kafka:9092
    volumes: ["./config/assistant.key:/run/assistant.key:ro"]
    # gVisor's network stack does not reach Docker's name server.
    extra_hosts: ["kafka:172.30.80.2", "model:172.30.80.3"]
    depends_on: [warden, model]
    networks: [agents]

networks:
  agents:
    internal: true
    ipam:
      config: [{subnet: 172.30.80.0/24, ip_range: 172.30.80.128/25}]
  servers: {internal: true}
  database: {internal: true}
  outside:

volumes:
  kafka:
  postgres:
