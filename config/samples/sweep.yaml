# One Indexed Job over several clusters. It has no managedBy: the manager's own Job controller runs
# it, and jobferry places each of its pods.
apiVersion: batch/v1
kind: Job
metadata:
  name: sweep
spec:
  completionMode: Indexed
  completions: 200
  parallelism: 40
  # A pod that is drained or lost costs no retry.
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget}]
  template:
    spec:
      schedulerName: jobferry
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sh, -c, echo trial $JOB_COMPLETION_INDEX; sleep 2]
          resources:
            requests: {cpu: 1600m}
