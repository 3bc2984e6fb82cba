"""Runs a remote command on a terminal, resizes that, and fails unless the command sees both sizes.

Usage: resize_terminal.py COMMAND...   such as: kubectl exec -it job/train
"""

import fcntl
import os
import pty
import signal
import struct
import sys
import termios

REPORT_SIZES = 'until [ "$(stty size)" = "50 132" ]; do stty size; sleep 0.1; done; echo resized'


def resize(terminal: int, rows: int, columns: int) -> None:
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))


def read_until(terminal: int, expected: bytes) -> None:
    seen = b""
    while expected not in seen:
        try:
            seen += os.read(terminal, 1024)
        except OSError:
            sys.exit(f"the command ended without {expected!r}: {seen!r}")


def main() -> None:
    signal.alarm(90)
    child, terminal = pty.fork()
    if child == 0:
        resize(0, 24, 80)
        os.execvp(sys.argv[1], [*sys.argv[1:], "--", "sh", "-c", REPORT_SIZES])
    read_until(terminal, b"24 80")
    resize(terminal, 50, 132)
    read_until(terminal, b"resized")
    sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


main()
