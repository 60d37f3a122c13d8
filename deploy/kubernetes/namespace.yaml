apiVersion: v1
kind: Namespace
metadata:
  name: veilmark
  labels:
    pod-security.kubernetes.io/enforce: restricted
