# In a pool with `sharing.preempt`, it displaces its team's other jobs. Only the manager needs the class.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: urgent
value: 1000
---
apiVersion: batch/v1
kind: Job
metadata:
  name: urgent
  annotations:
    jobferry.dev/cluster-selector: region=east
spec:
  managedBy: jobferry.dev/controller
  completions: 2
  parallelism: 2
  template:
    spec:
      priorityClassName: urgent
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "600"]
          resources:
            requests: {cpu: 12}
