# docs/operators/deploying.md says what to put in .env.
x-sayso: &sayso
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 15s
  env_file: .env
  environment:
    HOST: 0.0.0.0
    PORT: "3000"
    REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
    SAYSO_AUDIT_KEY: ${SAYSO_AUDIT_KEY:?set it in .env}
    SAYSO_DATA_DIR: /data
    SAYSO_ARCHIVE_DIR: /data/archive
    # SAYSO_CONFIG: /config/sayso.toml
  volumes:
    - data:/data
    # - ./config:/config:ro
  depends_on:
    redis:
      condition: service_healthy

services:
  web:
    <<: *sayso
    command: [sayso, web]
    ports:
      - 127.0.0.1:3000:3000
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:3000/readyz')"]
      interval: 15s
      timeout: 5s

  worker:
    <<: *sayso
    command: [sayso, worker]

  redis:
    image: redis:7.2
    restart: unless-stopped
    command:
      - redis-server
      - --requirepass
      - ${REDIS_PASSWORD:?set it in .env}
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --maxmemory-policy
      - noeviction
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 2s
      retries: 60
    volumes:
      - redis:/data

volumes:
  data:
  redis:
