# Four indexes, two at a time, on a worker in the east.
apiVersion: batch/v1
kind: Job
metadata:
  name: shards
  annotations:
    jobferry.dev/cluster-selector: region=east
spec:
  managedBy: jobferry.dev/controller
  completionMode: Indexed
  completions: 4
  parallelism: 2
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sh, -c, echo shard $JOB_COMPLETION_INDEX; sleep 1]
---
# A failure comes back with the worker's own reason.
apiVersion: batch/v1
kind: Job
metadata:
  name: broken
spec:
  managedBy: jobferry.dev/controller
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sh, -c, exit 3]
