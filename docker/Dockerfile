# Build from the project's root: docker build -f docker/Dockerfile .
FROM python:3.11-slim AS build
WORKDIR /src
COPY requirements.lock .
RUN python -m venv --without-pip /opt/crawlme \
    && python -m pip --python /opt/crawlme/bin/python install --no-cache-dir -r requirements.lock
COPY . .
RUN python -m pip --python /opt/crawlme/bin/python install --no-cache-dir --no-deps .

FROM python:3.11-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends chromium-headless-shell fonts-dejavu-core \
    && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --no-create-home --home-dir /data crawlme \
    && install -d -m 700 -o crawlme -g crawlme /data
COPY --from=build /opt/crawlme /opt/crawlme
ENV PATH=/opt/crawlme/bin:$PATH CRAWLME_DATA_DIR=/data PYTHONUNBUFFERED=1
USER 10001
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=15s --start-period=60s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
CMD ["crawlme", "serve", "--host", "0.0.0.0"]
