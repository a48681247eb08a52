# From the repository's root: docker build -f deploy/Dockerfile -t REGISTRY/windthrow:0.1.0 .
ARG BASE=python:3.14.8-slim-bookworm

FROM ${BASE} AS build
ARG EXTRAS=s3,gcs,cds,earthdata,kubernetes
COPY pyproject.toml README.md deploy/constraints.txt /source/
COPY engine /source/engine
COPY storage /source/storage
COPY pipelines /source/pipelines
RUN python -m venv /opt/windthrow \
    && /opt/windthrow/bin/pip install --no-cache-dir -c /source/constraints.txt "/source[${EXTRAS}]"

FROM ${BASE}
# rasterio's wheel links to expat without bundling it.
RUN apt-get update \
    && apt-get install -y --no-install-recommends libexpat1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /tmp --no-create-home windthrow
COPY --from=build /opt/windthrow /opt/windthrow
# Pods have a read-only root, so everything that is cached goes to /tmp.
ENV PATH=/opt/windthrow/bin:$PATH \
    HOME=/tmp \
    NUMBA_CACHE_DIR=/tmp/numba \
    PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /tmp
CMD ["windthrow", "--help"]
