# It needs a Secret named trtfarm, with TRTFARM_DATABASE_URL and TRTFARM_BROKER_URL: see docs/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [settings.yaml, migrate.yaml, server.yaml, worker.yaml]
images:
  - name: trtfarm
    newName: registry.example.com/trtfarm
    newTag: "1"
