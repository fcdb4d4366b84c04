"""A job that shows the rewriter the rows on which a prompt fails. Only a rewrite that copies none leaves."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import islice

from appliance.evalsets import keys
from appliance.evalsets.item import Item, normalise
from appliance.evalsets.quotations import words_of
from appliance.ollama.pinning import loaded
from appliance.ollama.questions import ask_once
from appliance.schema.job import Job, Output
from appliance.tasks import task_for
from appliance.tasks.base import Task
from appliance.worker.answering import Bench, examining, graded
from appliance.worker.judging import judge_of
from appliance.worker.retrieval import embed
from appliance.worker.rewriter import Case, request, rewritten
from appliance.worker.rooms import own_tokens
from appliance.worker.transfer import upload

_MOST_CASES = 6
_COPIED_WORDS, _SHORTEST_ROW = 6, 3
"""So many words in a row are a copy, and so is the whole of a shorter input."""
_COMMON, _SEARCHED_ROWS = 5, 5000
"""A word that looks like a name or a number may be used once so many of the source's rows hold it."""
_NAME_OR_NUMBER = re.compile(r"\b\w*\d\w*|\b\w+[A-Z]\w*|(?<=[^\s.!?] )[^\W\d_a-z]\w+")


def reflect(job: Job, bench: Bench) -> dict[Output, str]:
    """Upload the rewrite, under the job's own key for it, and give its digest. It is empty if unusable."""
    wanted = job.rewrite
    assert wanted
    own = job.corpora[wanted.source]
    others = tuple(bundle for bundle in job.unseen if bundle.manifest != own.manifest)
    allowed = bench.corpora.rows(job.model_copy(update={"unseen": others}), own)
    rows = [row for at in range(wanted.usable) if (row := allowed.get(own.manifest.example_id(at)))]
    start = wanted.attempt * wanted.rows % max(len(rows), 1)
    cases = _failing(job, bench, [*rows[start:], *rows[:start]][: wanted.rows])
    question = request(wanted.text, wanted.attempt, wanted.findings, cases)
    reply = ask_once(bench.client_for(wanted.model), wanted.entry, wanted.model, question, wanted.seed)
    text = rewritten(wanted.text, reply or "") or ""
    if copies(text, [wanted.text, *job.bundle.manifest.names], cases, rows):
        text = ""
    upload(job.uploads["rewrite"], content := keys.encrypt(bytes.fromhex(wanted.key), text.encode()))
    return {"rewrite": hashlib.sha256(content).hexdigest()}


def copies(text: str, known: Sequence[str], cases: Sequence[Case], rows: Sequence[Item]) -> bool:
    """Whether the text takes a passage, a rare name or a number from a case, which `known` does not hold."""
    new, old = _spaced(text), _spaced(" \n ".join(known))
    for case in cases:
        passages = {passage for part in case for passage in _passages(part, whole=part is case.input)}
        if any(passage in new and passage not in old for passage in passages):
            return True
        for word in {_spaced(word) for word in _NAME_OR_NUMBER.findall("\n".join(case))}:
            holders = (row for row in rows[:_SEARCHED_ROWS] if word in _spaced(row.input))
            if word in new and word not in old and len(list(islice(holders, _COMMON))) < _COMMON:
                return True
    return False


def _passages(text: str, whole: bool) -> Iterator[bytes]:
    words = words_of(text)
    length = min(len(words), _COPIED_WORDS) if whole and len(words) >= _SHORTEST_ROW else _COPIED_WORDS
    return (b" %b " % b" ".join(words[at : at + length]) for at in range(len(words) - length + 1))


def _spaced(text: str) -> bytes:
    return b" %b " % b" ".join(words_of(text))


def _failing(job: Job, bench: Bench, rows: Sequence[Item]) -> list[Case]:
    client, fixed = bench.client_for(job.model), bench.corpora.examples(job)
    task = task_for(job.bundle.manifest, judge_of(job, bench.client_for, bench.rooms))
    with closing(task), examining(job, task, client.send, bench.rooms) as examiner:
        rows = list(_gradable(task, (row for row in rows if row not in fixed)))
        similar, held = _similar(job, bench, rows), loaded(client, job.model)
        examiner.make_room(rows, fixed, similar, max(map(own_tokens, rows), default=0), held.num_ctx)
        answers = bench.paced(
            job,
            job.model,
            lambda row: examiner.answer(row, fixed, similar.get(row.key, [])),
            rows,
            held.on_cpu,
        )
        wrong = (one for one in answers if graded(one, task).grade.scores[0] < 1)
        return [
            Case(task.question(one.item), one.reply.said, one.item.target)
            for one in islice(wrong, _MOST_CASES)
        ]


def _gradable(task: Task, rows: Iterator[Item]) -> Iterator[Item]:
    """A corpus may spell a class in another way, or hold one that the set lacks."""
    classes = {normalise(name): name for name in task.manifest.classes}
    for row in rows:
        with suppress(LookupError, ValueError):
            task.zero(own := replace(row, target=classes.get(normalise(row.target), row.target)))
            yield own


def _similar(job: Job, bench: Bench, rows: Sequence[Item]) -> dict[str, list[Item]]:
    """A row must not find itself, with its answer."""
    if not (job.embedder and rows):
        return {}
    client = bench.client_for(job.embedder)
    index = bench.corpora.index(job, client)
    wider, queries = (
        index._replace(top_k=index.top_k + 1),
        embed(client, job.embedder, rows, index.query_prefix),
    )
    return {
        row.key: [one for one in wider.nearest(query) if one.key != row.key][: index.top_k]
        for row, query in zip(rows, queries, strict=True)
    }
