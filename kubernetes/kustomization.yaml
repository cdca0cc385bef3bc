# kubectl apply -k kubernetes. First push the image of `make image` to a registry of yours, and name it here.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - rbac.yaml
  - daemonset.yaml
images:
  - name: perfconv
    newName: localhost/perfconv
    newTag: 0.2.0
