# docs/deployment.md has the steps. Settings come from `.env`, beside this file.
x-service: &service
  restart: unless-stopped
  # Docker's default driver never drops old lines, and would fill the disk.
  logging: { driver: local }

x-crawlme: &crawlme
  <<: *service
  build: { context: .., dockerfile: docker/Dockerfile }
  environment:
    CRAWLME_PUBLIC_URL: https://${DOMAIN:?run ./make-env DOMAIN first}
    CRAWLME_SECRET_KEY: ${CRAWLME_SECRET_KEY:?run ./make-env DOMAIN first}
    CRAWLME_TRUSTED_PROXIES: ${FRONT_NETWORK:-172.29.0}.2
    DATABASE_URL: postgres://crawlme:${POSTGRES_PASSWORD:?run ./make-env DOMAIN first}@postgres/crawlme
    REDIS_URL: redis://:${REDIS_PASSWORD:?run ./make-env DOMAIN first}@redis/0
  env_file: .env
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }
  networks: [outside, stores]
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  # Docker's own profile forbids the namespaces that Chromium's sandbox is made of.
  security_opt: ["no-new-privileges:true", "seccomp=seccomp.json"]
  # `serve` gives work in flight 60 seconds.
  stop_grace_period: 70s

services:
  proxy:
    <<: *service
    image: nginx:stable-alpine
    ports: ["80:80", "443:443"]
    volumes:
      - ./nginx.conf:/etc/nginx/nginx.conf:ro
      - ./site.conf:/etc/nginx/site.conf:ro
      - ./tls:/etc/nginx/tls:ro
      - ./acme:/etc/crawlme/acme:ro
    depends_on:
      web: { condition: service_healthy }
    networks:
      public: {}
      front: { ipv4_address: "${FRONT_NETWORK:-172.29.0}.2" }
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1/healthz"]

  web:
    <<: *crawlme
    command: crawlme serve --only web --host 0.0.0.0 --workers ${WEB_PROCESSES:-2}
    networks:
      # nginx looks the name up only when it starts.
      front: { ipv4_address: "${FRONT_NETWORK:-172.29.0}.3" }
      outside: {}
      stores: {}

  worker:
    <<: *crawlme
    command: crawlme serve --only worker
    healthcheck:
      test: crawlme health --part deliveries --part crawls --part jobs
      interval: 60s
      timeout: 30s

  beat:
    <<: *crawlme
    command: crawlme serve --only beat
    healthcheck:
      test: crawlme health --part beat
      interval: 60s
      timeout: 30s

  postgres:
    <<: *service
    image: postgres:17-alpine
    command: postgres -c max_connections=200 -c shared_buffers=512MB -c max_wal_size=4GB
    environment:
      POSTGRES_USER: crawlme
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run ./make-env DOMAIN first}
    volumes: ["postgres:/var/lib/postgresql/data"]
    shm_size: 256mb
    networks: [stores]
    healthcheck:
      test: pg_isready -h 127.0.0.1 -U crawlme
      interval: 5s
      start_period: 60s

  # It holds only wake-ups and rate windows, so nothing is saved.
  redis:
    <<: *service
    image: redis:7-alpine
    command: [redis-server, --save, "", --maxmemory, 256mb, --maxmemory-policy, allkeys-lru,
      --requirepass, "${REDIS_PASSWORD:?run ./make-env DOMAIN first}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    networks: [stores]
    healthcheck:
      test: redis-cli ping | grep -q PONG
      interval: 5s

networks:
  # Without IPv6 here, Docker relays IPv6 visitors itself, and they all arrive from its address.
  public:
    enable_ipv6: true
    ipam:
      config:
        - subnet: ${PUBLIC_NETWORK:-fd3c:9a1e:52b7::/64}
  # Being internal, it cannot be the network that Docker chooses for the published ports.
  front:
    internal: true
    ipam:
      config:
        - subnet: ${FRONT_NETWORK:-172.29.0}.0/24
          ip_range: ${FRONT_NETWORK:-172.29.0}.128/25
  outside: {}
  stores: { internal: true }

volumes:
  postgres: {}
