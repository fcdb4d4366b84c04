"""Celery's part of a worker. Its loop keeps heartbeats flowing while one thread runs the jobs."""

import time
from collections.abc import Callable
from typing import Any

from celery import Celery, bootsteps
from celery.worker import state
from celery.worker.consumer import Consumer, Tasks
from kombu import Queue

from appliance.dispatch import link
from appliance.dispatch.messages import TASK
from appliance.dispatch.permissions import job_queue
from appliance.dispatch.shift import Shift

TICK_SECONDS = 0.2
"""Celery acknowledges a finished job, and notices a stop, only when its loop wakes."""


def consume(url: str, shift: Shift) -> None:
    """Run the jobs in the worker's queue until `stop` is called. Needs the main thread."""
    app = Celery("appliance")
    # The thread that runs the jobs looks its task up there.
    app.set_default()
    app.conf.update(_settings(url, shift.name))
    app.shift = shift
    app.steps["consumer"].add(_Ticking)

    def run_job(task: Any, envelope: object) -> None:
        shift.run(task.request.id)

    app.task(run_job, name=TASK, bind=True, shared=False)
    app.WorkController(
        hostname=f"{shift.name}@appliance",
        pool_cls="threads",
        concurrency=1,
        consumer_cls=_Consumer,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    ).start()


def stop() -> None:
    state.should_stop = 0


def _settings(url: str, name: str) -> dict[str, Any]:
    queue = job_queue(name)
    return {
        # These two, because CELERY_BROKER_URL in the environment would win over `broker_url`.
        "broker_read_url": url,
        "broker_write_url": url,
        "broker_use_ssl": link.tls(url) or False,
        "broker_heartbeat": link.HEARTBEAT_SECONDS,
        "broker_connection_retry_on_startup": True,
        # The queue is missing until the orchestrator has heard of this worker.
        "broker_channel_error_retry": True,
        "accept_content": ["json"],
        "task_queues": [Queue(queue, no_declare=True)],
        "task_default_queue": queue,
        "task_create_missing_queues": False,
        "task_acks_late": True,
        "task_ignore_result": True,
        "result_backend": None,
        "worker_send_task_events": False,
        "worker_enable_remote_control": False,
        # Room beside the running job for an order to stop it.
        "worker_prefetch_multiplier": 16,
        "worker_enable_prefetch_count_reduction": False,
    }


class _Consumer(Consumer):  # type: ignore[misc]
    def create_task_handler(self) -> Callable[[Any], None]:
        """Celery acts on a message's headers, which nobody signed. So it sees none, and no forgery."""
        hand_over = super().create_task_handler()

        def admit(message: Any) -> None:
            order = self.app.shift.admit(message.body or b"")
            if order is None:
                message.reject(requeue=False)
            elif order.job is None:
                message.ack()
            else:
                message.headers = {"task": TASK, "id": order.job_id}
                message.content_type, message.content_encoding = "application/json", "utf-8"
                hand_over(message)

        return admit

    def ensure_connected(self, connection: Any) -> Any:
        """Celery's own pauses grow to half a minute."""
        return connection.ensure_connection(interval_start=1, interval_step=0, callback=state.maybe_shutdown)

    def on_close(self) -> None:
        self.app.shift.consuming = False
        super().on_close()

    def on_connection_error_after_connected(self, error: Exception) -> None:
        self.app.shift.consuming = False
        super().on_connection_error_after_connected(error)
        time.sleep(1)

    def on_ready(self) -> None:
        """Called each time that the queue is being consumed."""
        super().on_ready()
        shift = self.app.shift
        shift.consuming = True
        shift.reports.put(None)
        shift.say(f"{shift.name} takes jobs.")


class _Ticking(bootsteps.StartStopStep):  # type: ignore[misc]
    requires = (Tasks,)

    def register_with_event_loop(self, consumer: Any, hub: Any) -> None:
        hub.call_repeatedly(TICK_SECONDS, lambda: None)
