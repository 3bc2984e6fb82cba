# Long enough to be drained half-way.
apiVersion: batch/v1
kind: Job
metadata:
  name: long
spec:
  managedBy: jobferry.dev/controller
  completionMode: Indexed
  completions: 4
  parallelism: 2
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "600"]
          resources:
            requests: {cpu: 6, memory: 16Gi}
