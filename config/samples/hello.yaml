# An ordinary Job. Only managedBy is new.
apiVersion: batch/v1
kind: Job
metadata:
  name: hello
spec:
  managedBy: jobferry.dev/controller
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sh, -c, echo hello; sleep 1]
