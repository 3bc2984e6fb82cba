# One group of three pods. The kind has no managedBy, so the pool label opts in.
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata:
  name: serve
  labels:
    jobferry.dev/pool: default
  annotations:
    jobferry.dev/cluster-selector: region=west
spec:
  replicas: 1
  leaderWorkerTemplate:
    size: 3
    restartPolicy: None
    workerTemplate:
      spec:
        containers:
          - name: main
            image: busybox:1.37
            command: [sleep, infinity]
