"""Workers on other machines, reached through RabbitMQ."""

import logging
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from appliance.dispatch import link, messages, topology
from appliance.dispatch.messages import Order
from appliance.dispatch.permissions import JOBS, RESULTS, is_worker_name, job_queue
from appliance.dispatch.roster import Roster
from appliance.dispatch.workers import Dropped, Event, Presence
from appliance.schema.job import AnyJob

_log = logging.getLogger(__name__)

_STEP = 0.2


class BrokerWorkers:
    """A worker is whoever announces itself. It is lost after `silence` seconds without a word."""

    alike = False

    def __init__(self, url: str, job_key: Ed25519PrivateKey, silence: float = 15) -> None:
        link.account(url)
        self._job_key = job_key
        self._notify: Callable[[Event], None] = lambda event: None
        self._lock = threading.RLock()
        self._roster = Roster(silence, lambda event: self._notify(event), self._order)
        self._outbox: queue.SimpleQueue[tuple[Order, str]] = queue.SimpleQueue()
        self._unsent: tuple[Order, str] | None = None
        self._unread: deque[Any] = deque()
        self._declared: dict[str, float] = {}
        self._complaint = ""
        self._swept_at = 0.0
        self.connected = False
        # Two connections, because a broker under pressure stops reading from one that publishes.
        self._links = (
            link.Link(url, self._subscribe, self._receive, self._cut_off),
            link.Link(url, lambda line: None, self._publish, lambda error: None),
        )

    def open(self, notify: Callable[[Event], None]) -> None:
        self._notify = notify
        for one in self._links:
            one.open()

    def names(self) -> Sequence[str]:
        return [name for name, presence in self.known().items() if presence == "ready"]

    def known(self) -> Mapping[str, Presence]:
        with self._lock:
            return self._roster.presence()

    def key(self, worker: str) -> str:
        with self._lock:
            return self._roster.key(worker)

    def send(self, worker: str, job: AnyJob) -> None:
        with self._lock:
            self._roster.sent(worker, job.id, time.monotonic())
            self._order(worker, job.id, job)

    def abort(self, worker: str, job_id: str) -> None:
        with self._lock:
            self._roster.abort(worker, job_id)

    def close(self) -> None:
        for one in self._links:
            one.close()

    def _order(self, worker: str, job_id: str, job: AnyJob | None = None) -> None:
        expires_at = time.time() + topology.ORDER_SECONDS
        key = self._roster.key(worker)
        order = Order(worker=worker, key=key, expires_at=expires_at, job_id=job_id, job=job)
        self._outbox.put((order, self._roster.recipient(worker)))

    def _publish(self, line: Any) -> None:
        from amqp import Message

        try:
            order, recipient = self._unsent = self._unsent or self._outbox.get(timeout=_STEP)
        except queue.Empty:
            return
        body = messages.sealed(order, self._job_key, recipient)
        # The broker would close the channel on a larger one, again and again. Unsent, it is found lost.
        if len(body) <= messages.MAX_ORDER_BYTES:
            message = Message(
                body,
                content_type="application/json",
                content_encoding="utf-8",
                application_headers={"task": messages.TASK, "id": order.job_id},
                delivery_mode=2,
            )
            line.default_channel.basic_publish(message, exchange=JOBS, routing_key=order.worker)
        else:
            self._complain(f"A job of {len(body):,} bytes is too large to send. Shorten its prompt or patch.")
        self._unsent = None

    def _subscribe(self, line: Any) -> None:
        channel = line.default_channel
        topology.declare_shared(channel)
        self._unread.clear()
        # Bodies stay bytes, whatever encoding the sender claims.
        channel.auto_decode = False
        # With acknowledgements, a message that breaks the reader would come back for ever.
        channel.basic_consume(RESULTS, no_ack=True, callback=self._unread.append)
        self._declared.clear()
        with self._lock:
            self._roster.listening(time.monotonic())
        self.connected, self._complaint = True, ""
        _log.info("Connected to the broker.")

    def _receive(self, line: Any) -> None:
        link.listen(line, 0.001 if self._unread else _STEP)
        # Reading one can wait for the broker. In the callback, later ones would overtake it meanwhile.
        for _ in range(len(self._unread)):
            self._read(line, self._unread.popleft())
        if (now := time.monotonic()) - self._swept_at >= _STEP:
            with self._lock:
                # After a stall of our own, the announcements have yet to be read.
                if now - self._swept_at > messages.ANNOUNCE_SECONDS:
                    self._roster.listening(now)
                self._roster.sweep(now)
            self._swept_at = now

    def _read(self, line: Any, message: Any) -> None:
        # RabbitMQ refuses a `user_id` that is not the sender's account.
        worker, kind = message.properties.get("user_id"), message.properties.get("type")
        body = bytes(message.body or b"")
        said = messages.announcement(body) if kind == messages.ANNOUNCEMENT else None
        if not is_worker_name(worker) or not (said or kind == messages.RESULT):
            self._notify(Dropped("forged"))
        elif said is None:
            with self._lock:
                self._roster.delivered(worker, body)
        elif self._has_queue(line, worker, said.state == "ready"):
            with self._lock:
                self._roster.announced(worker, said, time.monotonic())

    def _has_queue(self, line: Any, worker: str, consuming: bool) -> bool:
        from amqp.exceptions import ChannelError

        now, last = time.monotonic(), self._declared.get(worker)
        if last is None or (not consuming and now - last >= messages.ANNOUNCE_SECONDS):
            # On a channel of its own, because a failure closes it.
            with line.channel() as channel:
                try:
                    topology.declare_worker(channel, worker)
                except ChannelError:
                    # Its settings may be another release's. A job that goes with it is sent again.
                    self._complain(f"The queue of {worker} cannot be declared, and is made anew.")
                    with suppress(ChannelError):
                        channel.queue_delete(job_queue(worker))
                    return False
            self._declared[worker] = now
        return True

    def _cut_off(self, error: Exception) -> None:
        self.connected = False
        with self._lock:
            self._roster.disconnected()
        self._complain(link.trouble(error))

    def _complain(self, message: str) -> None:
        if message != self._complaint:
            self._complaint = message
            _log.warning(message)
