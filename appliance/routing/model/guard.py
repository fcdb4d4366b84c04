"""The actions that the executor may choose from.

At saturation the toll is just what an answer earns, so training sees ties where queueing has a clear answer.
"""

from collections.abc import Mapping

from appliance.routing.model.scheduler import Outlook, Request, Scheduler

_MARGIN = 1.5
"""Behind a queue, a move must fit this many times over: later arrivals will slow those ahead of it."""
_SATURATED = 0.7
_SHARING = 0.5
"""The contention from which a second model mostly takes its time from the first."""
_BACKLOG = 5
"""With fewer answers than this to give, a server may soon be idle."""


def sensible(
    request: Request, scheduler: Scheduler, outlooks: Mapping[str, Outlook], now: float
) -> list[bool]:
    """For each move, and last for declining."""
    assert request.plan is not None
    assert request.chances is not None
    menu, chances = scheduler.menu, request.chances[request.plan].tolist()
    ahead = [outlooks[model] for model, _ in menu.moves]
    allowed = [
        scheduler.finish(request, move, outlook) * (_MARGIN if outlook.wait else 1)
        <= scheduler.until(request) - now
        for move, outlook in enumerate(ahead)
    ]
    richest = max(range(len(ahead)), key=lambda move: chances[move] / scheduler.work_left(request, move))
    if scheduler.watcher.rate(now) < _SATURATED * menu.capacity(request.plan, richest):
        return [*allowed, not any(allowed)]

    # Even the move with most right answers a second cannot keep up, so no poorer one may take its time.
    full = ahead[richest]
    beside = [outlook.lane.endpoint == full.lane.endpoint for outlook in ahead]
    if menu.hosts[full.lane.endpoint].contention > _SHARING:
        allowed = [fits and (move == richest or not beside[move]) for move, fits in enumerate(allowed)]
    spare = any(fits and not near for fits, near in zip(allowed, beside, strict=True))
    choosy = request.features is not None and full.wait > _BACKLOG * scheduler.work_left(request, richest)
    return [*allowed, not any(allowed) or (choosy and not spare)]
