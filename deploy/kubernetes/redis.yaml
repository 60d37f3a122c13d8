# Redis may lose everything at any time, so it has no volume and may evict any key.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: redis
spec:
  replicas: 1
  # Two at once would split the queue.
  strategy: { type: Recreate }
  selector:
    matchLabels: { app.kubernetes.io/name: veilmark, app.kubernetes.io/component: redis }
  template:
    metadata:
      labels: { app.kubernetes.io/name: veilmark, app.kubernetes.io/component: redis }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: redis
          image: redis:8.8.0-alpine
          command: [redis-server]
          args: [
            --bind, 0.0.0.0, --port, "6379", --requirepass, $(REDISCLI_AUTH),
            --save, "", --maxmemory, 512mb, --maxmemory-policy, allkeys-lru,
          ]
          env:
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: { name: redis, key: password }
          ports:
            - { name: redis, containerPort: 6379 }
          readinessProbe:
            exec:
              command: [redis-cli, -e, -p, "6379", ping]
            timeoutSeconds: 5
          livenessProbe:
            tcpSocket: { port: redis }
          resources:
            requests: { cpu: 100m, memory: 256Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
---
apiVersion: v1
kind: Service
metadata:
  name: redis
spec:
  selector: { app.kubernetes.io/name: veilmark, app.kubernetes.io/component: redis }
  ports:
    - { name: redis, port: 6379, targetPort: redis }
---
# Redis holds every tier's results, and whoever writes to it can send tasks.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: redis
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: veilmark, app.kubernetes.io/component: redis }
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels: { app.kubernetes.io/name: veilmark }
            matchExpressions:
              - { key: app.kubernetes.io/component, operator: In, values: [scheduler, worker] }
      ports:
        - { protocol: TCP, port: 6379 }
