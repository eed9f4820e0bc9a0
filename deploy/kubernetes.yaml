# Needs the Dask operator, the image in a registry, a Secret dclust-s3 with the AWS_* variables,
# and a ConfigMap dclust-job with nightly.toml. See docs/deploying.md.
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: dclust
spec:
  scheduler:
    spec:
      automountServiceAccountToken: false
      securityContext: { runAsNonRoot: true }
      containers:
        - name: scheduler
          image: dclust:0.1.0
          args: [dask, scheduler]
          ports:
            - { name: tcp-comm, containerPort: 8786, protocol: TCP }
            - { name: http-dashboard, containerPort: 8787, protocol: TCP }
          readinessProbe:
            httpGet: { path: /health, port: http-dashboard }
          resources:
            requests: { cpu: "1", memory: 2Gi }
    service:
      type: ClusterIP
      selector:
        dask.org/cluster-name: dclust
        dask.org/component: scheduler
      ports:
        - { name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP }
        - { name: http-dashboard, port: 8787, targetPort: http-dashboard, protocol: TCP }
  worker:
    replicas: 4
    spec:
      automountServiceAccountToken: false
      securityContext: { runAsNonRoot: true }
      containers:
        - name: worker
          image: dclust:0.1.0
          # The operator sets DASK_SCHEDULER_ADDRESS and DASK_WORKER_NAME.
          args: [dask, worker, --name, $(DASK_WORKER_NAME), --nthreads, "4", --memory-limit, 16GB]
          envFrom:
            - secretRef: { name: dclust-s3 }
          resources:
            requests: { cpu: "4", memory: 16Gi }
            limits: { memory: 16Gi }
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: dclust-nightly
spec:
  schedule: "30 2 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 21600
  jobTemplate:
    spec:
      backoffLimit: 2
      activeDeadlineSeconds: 21600
      # Bad input and a refusal would only happen again.
      podFailurePolicy:
        rules:
          - action: FailJob
            onExitCodes: { operator: In, values: [2, 3] }
      template:
        metadata:
          labels: { app.kubernetes.io/name: dclust-job }
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext: { runAsNonRoot: true }
          containers:
            - name: job
              image: dclust:0.1.0
              args: [dclust, run, nightly.toml, --scheduler, "tcp://dclust-scheduler:8786"]
              envFrom:
                - secretRef: { name: dclust-s3 }
              volumeMounts:
                - { name: job, mountPath: /job, readOnly: true }
              resources:
                requests: { cpu: "2", memory: 2Gi }
          volumes:
            - name: job
              configMap: { name: dclust-job }
---
# Whoever reaches the scheduler or a worker can run code on it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: dclust
spec:
  podSelector:
    matchLabels: { dask.org/cluster-name: dclust }
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: { dask.org/cluster-name: dclust }
        - podSelector:
            matchLabels: { app.kubernetes.io/name: dclust-job }
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: dask-operator }
          podSelector:
            matchLabels: { app.kubernetes.io/name: dask-kubernetes-operator }
