"""Looks at processes that may end while they are looked at."""

from contextlib import suppress

import psutil


def asked(processes, question):
    """Each process's answer. One that has ended gives none."""
    answers = {}
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            answers[process] = question(process)
    return answers


def descendants(wanted):
    """Those of this process for which `wanted` holds."""
    answers = asked(psutil.Process().children(recursive=True), wanted)
    return [process for process, answer in answers.items() if answer]


def gone(processes):
    running = asked(processes, lambda one: one.is_running() and one.status() != psutil.STATUS_ZOMBIE)
    return not any(running.values())
