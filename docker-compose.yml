# A trial on one machine, with sample data: `docker compose up --build`. See docs/how-to/deploy.md.
# Its keys are public and its store does not fsync, so keep real data out of it.
name: veilmark

x-keys: &keys
  AWS_ACCESS_KEY_ID: local-demo
  AWS_SECRET_ACCESS_KEY: local-demo

x-bucket: &bucket
  <<: *keys
  AWS_ENDPOINT: http://seaweedfs:8333
  AWS_REGION: us-east-1

x-broker: &broker
  VEILMARK_BROKER: redis://:local-demo@redis:6379/0

x-token: &token
  VEILMARK_TRIGGER_TOKEN: ${VEILMARK_TRIGGER_TOKEN:-local-demo}

x-veilmark: &veilmark
  build:
    context: .
    dockerfile: deploy/Dockerfile
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-checks: &checks
  interval: 5s
  timeout: 15s
  retries: 24

services:
  seaweedfs:
    # Builds before 4.18 let two writers create one key.
    image: chrislusf/seaweedfs:4.18
    command:
      - server
      - -dir=/data
      # Only S3 asks for a key, so only S3 is reachable from other containers.
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port=8333
      - -s3.port.iceberg=0
      - -master.peers=none
      - -master.telemetry=false
      - -master.volumePreallocate=false
      - -master.volumeSizeLimitMB=256
      - -volume.max=0
    environment: *keys
    volumes: ["store:/data"]
    healthcheck:
      <<: *checks
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
    restart: unless-stopped

  redis:
    image: redis:8.8.0-alpine
    command: [redis-server, --bind, 0.0.0.0, --port, "6379", --requirepass, local-demo, --save, ""]
    environment:
      REDISCLI_AUTH: local-demo
    healthcheck:
      <<: *checks
      test: [CMD, redis-cli, -e, -p, "6379", ping]
    restart: unless-stopped

  sample-data:
    <<: *veilmark
    entrypoint: [python, /deploy/upload_demo.py]
    command: ["s3://warehouse/sales", /specs]
    environment: *bucket
    volumes:
      - ./deploy/upload_demo.py:/deploy/upload_demo.py:ro
      - specs:/specs
    depends_on:
      seaweedfs: { condition: service_healthy }

  scheduler:
    <<: *veilmark
    command: [scheduler, --specs, /specs, --store, "s3://veilmark", --host, 0.0.0.0, --port, "8080"]
    environment:
      <<: [*bucket, *broker, *token]
    volumes: ["specs:/specs:ro"]
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/readyz')"]
    depends_on:
      redis: { condition: service_healthy }
      sample-data: { condition: service_completed_successfully }
    restart: unless-stopped

  worker:
    <<: *veilmark
    command: [worker, --store, "s3://veilmark", --concurrency, "1"]
    environment:
      <<: [*bucket, *broker]
    deploy:
      replicas: 2
    stop_grace_period: 1m
    depends_on:
      redis: { condition: service_healthy }
      seaweedfs: { condition: service_healthy }
    restart: unless-stopped

  # What an ETL job would do. Once the run is published, doing it again is free.
  trigger:
    <<: *veilmark
    command: [run, agent-benchmarks, --period, 2025-12, --server, "http://scheduler:8080"]
    environment: *token
    depends_on:
      scheduler: { condition: service_healthy }
      worker: { condition: service_started }

  prometheus:
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.listen-address=0.0.0.0:9090
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - metrics:/prometheus
    ports: ["127.0.0.1:9090:9090"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.3.1
    environment:
      # Anyone on this machine may look, and there is no account to log in to.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/veilmark.json
    volumes:
      - ./deploy/grafana/datasources.yml:/etc/grafana/provisioning/datasources/veilmark.yml:ro
      - ./deploy/grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/veilmark.yml:ro
      - ./deploy/grafana/veilmark.json:/etc/grafana/dashboards/veilmark.json:ro
    ports: ["127.0.0.1:3000:3000"]
    restart: unless-stopped

volumes:
  store:
  specs:
  metrics:
