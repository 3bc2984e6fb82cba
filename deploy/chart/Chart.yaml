apiVersion: v2
name: jobferry
description: Runs Kubernetes jobs from a manager cluster on worker clusters
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.32.0-0"
