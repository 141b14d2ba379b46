# A whole farm on one GPU host. Put POSTGRES_PASSWORD and REDIS_PASSWORD in deploy/.env: see docs/deploy.md.

x-trtfarm: &trtfarm
  image: ${TRTFARM_IMAGE:-trtfarm:latest}
  init: true
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes: [/var/lib/trtfarm]
  environment:
    TRTFARM_DATABASE_URL: postgresql://trtfarm@postgres:5432/trtfarm
    PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in deploy/.env}
    TRTFARM_BROKER_URL: redis://:${REDIS_PASSWORD:?set REDIS_PASSWORD in deploy/.env}@redis:6379/0
    TRTFARM_DRAIN_TIMEOUT: 5m
    TRTFARM_LOG_FORMAT: json
    TMPDIR: /var/lib/trtfarm
    # For S3 as the store. Each is passed on only if deploy/.env sets it.
    TRTFARM_STORE_URL:
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
    AWS_DEFAULT_REGION:
    AWS_ENDPOINT_URL:
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

x-worker: &worker
  <<: *trtfarm
  command: [worker, --gpu, all] # Each container sees one GPU.
  stop_grace_period: 330s
  healthcheck:
    test: [CMD, sh, -c, 'find "$$TRTFARM_HOME/worker-alive" -mmin -2 | grep -q .']
    interval: 30s
    start_period: 120s

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256m
    environment:
      POSTGRES_USER: trtfarm
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in deploy/.env}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, trtfarm]
      interval: 5s
      retries: 24

  # It keeps nothing on disk: the database holds every job, and workers publish again what Redis loses.
  redis:
    image: redis:8
    restart: unless-stopped
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?set REDIS_PASSWORD in deploy/.env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set REDIS_PASSWORD in deploy/.env}
    healthcheck:
      test: [CMD, sh, -c, redis-cli ping | grep -q PONG]
      interval: 5s
      retries: 24

  migrate:
    <<: *trtfarm
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args:
        BASE_IMAGE: ${BASE_IMAGE:-python:3.12-slim-bookworm}
    command: [db, upgrade]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  server:
    <<: *trtfarm
    command: [serve, --host, 0.0.0.0, --port, "8000"]
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python3, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/healthz', timeout=5)"]
      interval: 10s
      start_period: 30s

  # One worker for each GPU. `--profile 2-gpus` and `--profile 4-gpus` start more; copy an entry for further ones.
  worker-0:
    <<: *worker
    deploy: {resources: {reservations: {devices: [{driver: nvidia, device_ids: ["0"], capabilities: [gpu]}]}}}
  worker-1:
    <<: *worker
    profiles: [2-gpus, 4-gpus]
    deploy: {resources: {reservations: {devices: [{driver: nvidia, device_ids: ["1"], capabilities: [gpu]}]}}}
  worker-2:
    <<: *worker
    profiles: [4-gpus]
    deploy: {resources: {reservations: {devices: [{driver: nvidia, device_ids: ["2"], capabilities: [gpu]}]}}}
  worker-3:
    <<: *worker
    profiles: [4-gpus]
    deploy: {resources: {reservations: {devices: [{driver: nvidia, device_ids: ["3"], capabilities: [gpu]}]}}}

volumes:
  database:
