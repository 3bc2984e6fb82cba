"""Runs one task with Prefect's KubernetesJob, without a server."""

import os

from prefect_kubernetes.jobs import KubernetesJob

container = {
    "name": "main",
    "image": os.environ["TASK_IMAGE"],
    "command": ["sh", "-c", "echo the answer is $((6 * 7))"],
}
job = KubernetesJob(
    namespace=os.environ["TASK_NAMESPACE"],
    v1_job={
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": f"answer-{os.getpid()}"},
        "spec": {
            "managedBy": "jobferry.dev/controller",
            "template": {"spec": {"restartPolicy": "Never", "containers": [container]}},
        },
    },
)
run = job.trigger()
run.wait_for_completion()
print(run.fetch_result())
