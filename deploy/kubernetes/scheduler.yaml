# Bind your cloud's workload identity to this account. On Azure, annotate it with azure.workload.identity/client-id.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: scheduler
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: scheduler
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: veilmark, app.kubernetes.io/component: scheduler }
  template:
    metadata:
      labels:
        app.kubernetes.io/name: veilmark
        app.kubernetes.io/component: scheduler
        # Azure gives a workload identity only to pods with this label. Other clouds ignore it.
        azure.workload.identity/use: "true"
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
    spec:
      serviceAccountName: scheduler
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: scheduler
          image: veilmark
          args: [scheduler, --specs, /specs, --store, $(VEILMARK_STORE), --host, 0.0.0.0, --port, "8080"]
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
            - name: VEILMARK_TRIGGER_TOKEN
              valueFrom:
                secretKeyRef: { name: tokens, key: trigger }
            - name: VEILMARK_READ_TOKEN
              valueFrom:
                secretKeyRef: { name: tokens, key: read, optional: true }
            - name: VEILMARK_READ_TIER
              valueFrom:
                configMapKeyRef: { name: settings, key: read-tier, optional: true }
          ports:
            - { name: http, containerPort: 8080 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 10
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 15
            timeoutSeconds: 12
          resources:
            requests: { cpu: 250m, memory: 512Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: specs, mountPath: /specs, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: specs
          configMap: { name: specs }
        - name: tmp
          emptyDir: { sizeLimit: 4Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: scheduler
spec:
  selector: { app.kubernetes.io/name: veilmark, app.kubernetes.io/component: scheduler }
  ports:
    - { name: http, port: 8080, targetPort: http }
