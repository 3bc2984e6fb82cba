"""Runs one task with Dagster's execute_k8s_job, without a daemon."""

import os

from dagster import OpExecutionContext, job, op
from dagster_k8s import execute_k8s_job


@op
def answer(context: OpExecutionContext) -> None:
    execute_k8s_job(
        context,
        image=os.environ["TASK_IMAGE"],
        command=["sh", "-c", "echo the answer is $((6 * 7))"],
        namespace=os.environ["TASK_NAMESPACE"],
        job_spec_config={"managed_by": "jobferry.dev/controller"},
        # The test's image is in no registry, and this script runs in no pod.
        image_pull_policy="IfNotPresent",
        load_incluster_config=False,
    )


@job
def pipeline() -> None:
    answer()


pipeline.execute_in_process()
