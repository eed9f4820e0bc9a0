# A scheduler, two workers and S3 on one machine. No port is published, and the network is closed:
# whoever reaches a scheduler can run code on it.
name: dclust

x-keys: &keys
  AWS_ACCESS_KEY_ID: ${S3_KEY:?choose a key for the S3 service}
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?choose a secret for the S3 service}

x-dclust: &dclust
  image: dclust:0.1.0
  pull_policy: never # the scheduler's service builds it, and no registry has it
  init: true
  environment:
    <<: *keys
    AWS_ENDPOINT_URL: http://s3:8333
    AWS_EC2_METADATA_DISABLED: "true"
    DASK_SCHEDULER_ADDRESS: tcp://scheduler:8786

services:
  scheduler:
    <<: *dclust
    build: { context: .., dockerfile: deploy/Dockerfile }
    environment: {} # it needs no keys
    command: [dask, scheduler, --port, "8786", --dashboard-address, "127.0.0.1:8787"]
    restart: unless-stopped

  worker:
    <<: *dclust
    command:
      [dask, worker, --nthreads, "2", --memory-limit, 4GB, --dashboard-address, "127.0.0.1:0"]
    deploy: { replicas: 2 }
    depends_on: [scheduler]
    restart: unless-stopped

  s3:
    image: chrislusf/seaweedfs:4.18
    working_dir: /data
    # Only the S3 port asks for keys, so the others stay on loopback.
    command:
      - server
      - -dir=.
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=256
      - -volume.max=0
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
    environment: *keys
    volumes: [s3:/data]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 2s
      retries: 60
    restart: unless-stopped

  bucket:
    <<: *dclust
    command: [python, -c, "import s3fs; s3fs.S3FileSystem().makedirs('dclust', exist_ok=True)"]
    depends_on:
      s3: { condition: service_healthy }

  job:
    <<: *dclust
    profiles: [job]
    command: [dclust, run, nightly.toml]
    volumes: ["./nightly.toml:/job/nightly.toml:ro"]
    depends_on:
      worker: { condition: service_started }
      bucket: { condition: service_completed_successfully }

networks:
  default: { internal: true }

volumes:
  s3:
