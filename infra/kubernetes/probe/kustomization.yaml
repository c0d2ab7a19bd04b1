apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: tokenpace
resources:
  - probe.yaml
images:
  - name: tokenpace
    newName: acme/tokenpace # the name of the image in your registry
    newTag: "1"
configMapGenerator:
  - name: probe
    files:
      - tokenpace.toml
