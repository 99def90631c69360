# The API, two workers and Postgres. See docs/deployment.md.
name: talkface

x-talkface: &talkface
  build: .
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    postgres:
      condition: service_healthy
  environment:
    TALKFACE_DATABASE_URL: postgresql://talkface@postgres/talkface
    PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    TALKFACE_API_KEYS: ${TALKFACE_API_KEYS:-}
  volumes:
    - data:/data
    - models:/models

services:
  api:
    <<: *talkface
    command: [serve, --no-worker]
    ports:
      - 8000:8000

  worker:
    <<: *talkface
    command: [worker]
    deploy:
      replicas: 2
    healthcheck:
      disable: true # a worker has no port; the API's /readyz counts the warm ones

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: talkface
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=talkface]
      interval: 2s
      retries: 30

volumes:
  data:
  models:
  postgres:
