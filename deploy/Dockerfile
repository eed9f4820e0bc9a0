# One image for the scheduler, the workers and the job. From the repository's root:
#   docker build -f deploy/Dockerfile -t dclust:0.1.0 .
FROM python:3.11-slim-bookworm

COPY pyproject.toml README.md requirements.lock /src/
COPY dclust /src/dclust
RUN pip install --no-cache-dir -c /src/requirements.lock "/src[s3]" \
    && useradd --uid 10001 --create-home dclust \
    && install -d -o dclust /var/cache/dclust /job

# Kernels are compiled for the CPU that the container lands on, so the cache must be writable.
ENV NUMBA_CACHE_DIR=/var/cache/dclust
USER 10001
WORKDIR /job
CMD ["dclust", "--help"]
