"""Runs the KubernetesPodOperator in deferrable mode, and plays the triggerer's part."""

import asyncio
from typing import Any

from airflow.exceptions import TaskDeferred
from airflow_pod import context, task


async def first_event(trigger: Any) -> Any:
    return (await anext(trigger.run())).payload


try:
    task(deferrable=True).execute(context)
except TaskDeferred as deferred:
    event = asyncio.run(first_event(deferred.trigger))
    xcom = getattr(task(deferrable=True), deferred.method_name)(context, event)
    assert xcom == [42], xcom
else:
    raise AssertionError("the task was not deferred")
