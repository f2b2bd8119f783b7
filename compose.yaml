# Set POSTGRES_PASSWORD and REDIS_PASSWORD first, in letters and digits, as they go into URLs. See docs/deployment.md.
name: latecast

x-latecast: &latecast
  environment:
    LATECAST_DATABASE_URL: postgresql://latecast:${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}@postgres/latecast
    LATECAST_REDIS_URL: redis://:${REDIS_PASSWORD:?set REDIS_PASSWORD}@redis:6379/0
  depends_on:
    postgres:
      condition: service_healthy
    redis:
      condition: service_started
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  serve:
    <<: *latecast
    build:
      context: .
      target: serve
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["serve:/var/lib/latecast"]
    restart: unless-stopped
    stop_grace_period: 30s

  tools:
    <<: *latecast
    build:
      context: .
      target: train
    profiles: [tools]
    volumes: ["tools:/var/lib/latecast"]

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: latecast
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, latecast]
      interval: 5s
      retries: 12
    restart: unless-stopped

  redis:
    image: redis:7.4
    # A cache of borrowers' data: it is bounded, and writes nothing to disk.
    command:
      - redis-server
      - --requirepass
      - ${REDIS_PASSWORD:?set REDIS_PASSWORD}
      - --save
      - ""
      - --maxmemory
      - 1gb
      - --maxmemory-policy
      - allkeys-lru
    restart: unless-stopped

volumes:
  serve:
  tools:
  postgres:
