# docs/how-to/deploy.md lists the Secrets and ConfigMaps that these refer to.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: veilmark
resources:
  - namespace.yaml
  - redis.yaml
  - scheduler.yaml
  - worker.yaml
images:
  # Add newName, with the registry that you pushed the image to.
  - name: veilmark
    newTag: 0.1.0
