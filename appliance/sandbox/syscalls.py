"""The seccomp filter: the system calls that one thread needs to compute and to use its workspace.

Leaving out `clone` and `fork` is the process limit, and it binds root, which RLIMIT_NPROC does not. It
also makes the limits of one process the limits of the whole sandbox. Sockets, the kernel's keyrings,
shared memory, namespaces and `prctl` are left out as well.
"""

import errno
import struct

MACHINES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
"""Each supported processor and its AUDIT_ARCH value, in the order of the numbers below."""

# fmt: off
_ALLOWED = {
    "read": (0, 63), "write": (1, 64), "readv": (19, 65), "writev": (20, 66), "pread64": (17, 67),
    "pwrite64": (18, 68), "lseek": (8, 62), "open": (2, None), "openat": (257, 56), "close": (3, 57),
    "close_range": (436, 436), "dup": (32, 23), "dup2": (33, None), "dup3": (292, 24), "fcntl": (72, 25),
    "ioctl": (16, 29), "fsync": (74, 82), "ftruncate": (77, 46), "stat": (4, None), "lstat": (6, None),
    "fstat": (5, 80), "newfstatat": (262, 79), "statx": (332, 291), "access": (21, None),
    "faccessat": (269, 48), "faccessat2": (439, 439), "readlink": (89, None), "readlinkat": (267, 78),
    "getdents64": (217, 61), "getcwd": (79, 17), "chdir": (80, 49), "mkdir": (83, None),
    "mkdirat": (258, 34), "rmdir": (84, None), "unlink": (87, None), "unlinkat": (263, 35),
    "rename": (82, None), "renameat": (264, 38), "renameat2": (316, 276), "brk": (12, 214), "mmap": (9, 222),
    "munmap": (11, 215), "mremap": (25, 216), "mprotect": (10, 226), "madvise": (28, 233),
    "futex": (202, 98), "rt_sigaction": (13, 134), "rt_sigprocmask": (14, 135), "rt_sigreturn": (15, 139),
    "sigaltstack": (131, 132), "alarm": (37, None), "setitimer": (38, 103), "restart_syscall": (219, 128),
    "clock_gettime": (228, 113), "clock_getres": (229, 114), "gettimeofday": (96, 169), "time": (201, None),
    "times": (100, 153), "getrusage": (98, 165), "nanosleep": (35, 101), "clock_nanosleep": (230, 115),
    "select": (23, None), "pselect6": (270, 72), "poll": (7, None), "ppoll": (271, 73), "getpid": (39, 172),
    "gettid": (186, 178), "getuid": (102, 174), "geteuid": (107, 175), "getgid": (104, 176),
    "getegid": (108, 177), "uname": (63, 160), "getrandom": (318, 278), "sched_getaffinity": (204, 123),
    "sched_yield": (24, 124), "execve": (59, 221), "arch_prctl": (158, None), "set_tid_address": (218, 96),
    "set_robust_list": (273, 99), "rseq": (334, 293), "exit": (60, 93), "exit_group": (231, 94),
}
# fmt: on
_PRLIMIT = (302, 261)

_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_NUMBER, _ARCH, _THIRD_ARGUMENT = 0, 4, 32  # Offsets in struct seccomp_data.
_ALLOW = (_RETURN, 0, 0, 0x7FFF0000)
# ENOSYS makes the C library fall back to an older call, where it has one.
_DENY = (_RETURN, 0, 0, 0x00050000 | errno.ENOSYS)


def seccomp_filter(machine: str) -> bytes:
    """The filter as classic BPF, which is the form that bubblewrap loads."""
    column = list(MACHINES).index(machine)
    steps = [(_LOAD, 0, 0, _ARCH), (_JUMP_IF_EQUAL, 1, 0, MACHINES[machine]), _DENY, (_LOAD, 0, 0, _NUMBER)]
    for numbers in _ALLOWED.values():
        if (number := numbers[column]) is not None:
            steps += [(_JUMP_IF_EQUAL, 0, 1, number), _ALLOW]
    # A limit may be read and never set: both halves of the pointer to the new limit must be zero.
    steps += [
        (_JUMP_IF_EQUAL, 0, 5, _PRLIMIT[column]),
        (_LOAD, 0, 0, _THIRD_ARGUMENT),
        (_JUMP_IF_EQUAL, 0, 3, 0),
        (_LOAD, 0, 0, _THIRD_ARGUMENT + 4),
        (_JUMP_IF_EQUAL, 0, 1, 0),
        _ALLOW,
        _DENY,
    ]
    return b"".join(struct.pack("=HBBI", *step) for step in steps)
