# Foveola on one machine. `make up` makes the secrets and starts it: see docs/deployment.md.
name: foveola

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  networks: [inside]
  logging: {driver: local}  # it rotates

x-settings: &settings
  TZ: ${TZ:-UTC}
  FOVEOLA_HOST: 0.0.0.0
  FOVEOLA_STORE: s3://foveola
  FOVEOLA_TLS_CA: /run/secrets/ca.crt
  FOVEOLA_TLS_CERT: /run/secrets/tls.crt
  FOVEOLA_TLS_KEY: /run/secrets/tls.key
  FOVEOLA_METHOD: ${FOVEOLA_METHOD:-}
  FOVEOLA_CONCURRENCY: ${FOVEOLA_CONCURRENCY:-}
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_ALLOW_HTTP: "true"
  AWS_ACCESS_KEY_ID: foveola
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?run deploy/secrets.sh}

x-stage-settings: &stage-settings
  <<: *settings
  FOVEOLA_GRPC_PORT: 50051
  FOVEOLA_METRICS_PORT: 9151

x-health: &health
  interval: 10s
  timeout: 5s
  retries: 3
  start_period: 3m

x-foveola: &foveola
  <<: *confined
  image: foveola:cpu
  pull_policy: never
  init: true
  stop_grace_period: 35s
  volumes: [/tmp]  # on disk, because an upload can be larger than the memory that is free
  secrets: [ca.crt, tls.crt, tls.key]

x-stage: &stage
  <<: *foveola
  environment: *stage-settings
  depends_on:
    s3: {condition: service_healthy}
  healthcheck:
    <<: *health
    test: [CMD, python, -c, "from http.client import *; c = HTTPConnection('127.0.0.1:9151'); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]

services:
  ingest: {<<: *stage, command: [service, ingest]}
  preprocess: {<<: *stage, command: [service, preprocess]}
  model: {<<: *stage, command: [service, model]}
  segment: {<<: *stage, command: [service, segment]}
  report: {<<: *stage, command: [service, report]}

  gateway:
    <<: *foveola
    build: {context: ., dockerfile: deploy/Dockerfile}
    command: [service, gateway]
    environment:
      <<: *settings
      FOVEOLA_DATABASE: postgresql://foveola:${POSTGRES_PASSWORD:?run deploy/secrets.sh}@postgres:5432/foveola?sslmode=disable
      FOVEOLA_NATS: nats://foveola:${NATS_PASSWORD:?run deploy/secrets.sh}@nats:4222
      FOVEOLA_API_TOKEN: ${FOVEOLA_API_TOKEN:?run deploy/secrets.sh}
      FOVEOLA_INGEST_TARGET: dns:///ingest:50051
      FOVEOLA_PREPROCESS_TARGET: dns:///preprocess:50051
      FOVEOLA_MODEL_TARGET: dns:///model:50051
      FOVEOLA_SEGMENT_TARGET: dns:///segment:50051
      FOVEOLA_REPORT_TARGET: dns:///report:50051
      FOVEOLA_HTTP_PORT: 8080
      FOVEOLA_DICOM_PORT: 11112
      FOVEOLA_DICOM_SOURCES: /run/secrets/sources.toml
      FOVEOLA_ALLOW_PLAINTEXT: http,${FOVEOLA_ALLOW_PLAINTEXT:-}  # HTTP is published on loopback only
      FOVEOLA_WORKERS: ${FOVEOLA_WORKERS:-}
      FOVEOLA_TEMPORAL: ${FOVEOLA_TEMPORAL:-}
      FOVEOLA_CENTER: ${FOVEOLA_CENTER:-}
      FOVEOLA_KEEP_WORK_DAYS: ${FOVEOLA_KEEP_WORK_DAYS:-}
    secrets: [ca.crt, tls.crt, tls.key, sources.toml]
    networks: [inside, outside]
    ports: ["127.0.0.1:8080:8080", "127.0.0.1:11112:11112"]
    depends_on:
      nats: {condition: service_healthy}
      postgres: {condition: service_healthy}
      s3: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "from http.client import *; c = HTTPConnection('127.0.0.1:8080'); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]

  nats:
    <<: *confined
    image: nats:2.10-alpine
    entrypoint: [nats-server, --config, /config/nats.conf]
    environment:
      NATS_PASSWORD: ${NATS_PASSWORD:?run deploy/secrets.sh}
    volumes: ["nats:/store", "./helm/foveola/files/nats.conf:/config/nats.conf:ro"]
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]

  postgres:
    <<: *confined
    image: postgres:15-bookworm
    user: postgres
    command: [postgres, -h, 0.0.0.0, -p, "5432", -c, log_error_verbosity=terse]  # details would quote patients
    environment:
      POSTGRES_USER: foveola
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run deploy/secrets.sh}
    volumes: ["postgres:/var/lib/postgresql/data"]
    tmpfs: ["/tmp:mode=1777", "/var/run/postgresql:mode=1777"]
    stop_grace_period: 1m
    healthcheck:
      <<: *health
      test: [CMD, pg_isready, -h, 127.0.0.1, -p, "5432", -U, foveola]

  s3:
    <<: *confined
    image: chrislusf/seaweedfs:4.21
    user: root  # the owner of a new volume; it has no capabilities
    entrypoint: [sh, /config/s3.sh, /store]
    environment:
      AWS_ACCESS_KEY_ID: foveola
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?run deploy/secrets.sh}
      S3_SYNC: ${S3_SYNC:-true}
    volumes: ["s3:/store", "./helm/foveola/files/s3.sh:/config/s3.sh:ro"]
    tmpfs: [/tmp]
    stop_grace_period: 1m
    healthcheck:
      interval: 25s  # also before the first: it answers some 15 s before it can make a volume to write to
      timeout: 5s
      retries: 5
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]

  prometheus:
    <<: *confined
    image: prom/prometheus:v2.53.4
    entrypoint:
      - prometheus
      - --config.file=/config/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=90d
      - --web.listen-address=0.0.0.0:9090
    volumes:
      - prometheus:/prometheus
      - ./deploy/prometheus.yml:/config/prometheus.yml:ro
      - ./helm/foveola/files/alerts.yml:/config/alerts.yml:ro
    networks: [inside, outside]
    ports: ["127.0.0.1:9090:9090"]
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]

  grafana:
    <<: *confined
    image: grafana/grafana:11.6.1
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run deploy/secrets.sh}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /dashboards/throughput.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
    volumes:
      - grafana:/var/lib/grafana
      - ./deploy/grafana/datasource.yml:/etc/grafana/provisioning/datasources/foveola.yml:ro
      - ./deploy/grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/foveola.yml:ro
      - ./helm/foveola/files/dashboards:/dashboards:ro
    tmpfs: [/tmp]
    networks: [outside]
    ports: ["127.0.0.1:3000:3000"]
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

  orthanc:
    <<: *confined
    profiles: [demo]
    image: jodogne/orthanc:1.12.6
    entrypoint: [Orthanc, /config/orthanc.json]
    environment:
      ORTHANC_PASSWORD: ${ORTHANC_PASSWORD:?run deploy/secrets.sh}
    volumes: ["orthanc:/store", "./deploy/demo:/config:ro"]
    tmpfs: [/tmp]
    networks: [outside]
    ports: ["127.0.0.1:8042:8042", "127.0.0.1:4242:4242"]
    healthcheck:
      <<: *health
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/8042"]

networks:
  inside: {internal: true}  # no way out for the stages or the stores
  outside:

volumes:
  nats:
  postgres:
  s3:
  prometheus:
  grafana:
  orthanc:

secrets:
  ca.crt: {file: deploy/private/ca.crt}
  tls.crt: {file: deploy/private/tls.crt}
  tls.key: {file: deploy/private/tls.key}
  sources.toml: {file: "${SOURCES_FILE:-deploy/private/sources.toml}"}
