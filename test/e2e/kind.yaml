apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
# One test writes a log of 100 MB.
kubeadmConfigPatches:
  - |
    kind: KubeletConfiguration
    containerLogMaxSize: 200Mi
