# Bind your cloud's workload identity to this account. On Azure, annotate it with azure.workload.identity/client-id.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: worker
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: veilmark, app.kubernetes.io/component: worker }
  template:
    metadata:
      labels:
        app.kubernetes.io/name: veilmark
        app.kubernetes.io/component: worker
        # Azure gives a workload identity only to pods with this label. Other clouds ignore it.
        azure.workload.identity/use: "true"
    spec:
      serviceAccountName: worker
      # A worker finishes its tasks first. One that is killed loses nothing: they run again elsewhere.
      terminationGracePeriodSeconds: 120
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: worker
          image: veilmark
          args: [worker, --store, $(VEILMARK_STORE), --concurrency, "2"]
          envFrom:
            - secretRef: { name: cloud, optional: true }
          env:
            - name: VEILMARK_STORE
              valueFrom:
                configMapKeyRef: { name: settings, key: store }
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: { name: redis, key: password }
            - name: VEILMARK_BROKER
              value: redis://:$(REDIS_PASSWORD)@redis:6379/0
          # Holds up a rollout until this pod's heartbeat is in Redis. It is no liveness probe, because a worker
          # outlasts an outage of Redis and restarts itself if it stops listening.
          readinessProbe:
            exec:
              command:
                - python
                - -c
                - |
                  import os, socket, sys, redis
                  workers = redis.from_url(os.environ["VEILMARK_BROKER"]).zrange("veilmark:workers", 0, -1)
                  sys.exit(not any(name.decode().endswith("@" + socket.gethostname()) for name in workers))
            periodSeconds: 30
            timeoutSeconds: 15
          resources:
            requests: { cpu: "2", memory: 2Gi, ephemeral-storage: 2Gi }
            limits: { memory: 3Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
      volumes:
        # Copies of input files and spilled rows, which are confidential: the node's disk should be encrypted.
        - name: tmp
          emptyDir: { sizeLimit: 20Gi }
---
# A worker listens on no port.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: worker
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: veilmark, app.kubernetes.io/component: worker }
  policyTypes: [Ingress]
