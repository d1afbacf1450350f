"""A program in a pseudo-terminal, and the screen that it draws."""

import fcntl
import os
import pty
import struct
import subprocess
import termios
import threading
from contextlib import suppress

import pyte
from harness import PATIENCE, eventually


class Terminal:
    def __init__(self, command, env, columns=80, rows=24, screen=pyte.Screen):
        self.screen = screen(columns, rows)
        self.stream = pyte.ByteStream(self.screen)
        self.output = b""
        self.lock = threading.Lock()
        self.outer, self.inner = pty.openpty()
        self.resize(columns, rows)
        self.first_modes = termios.tcgetattr(self.inner)
        self.process = subprocess.Popen(
            command,
            env={"TERM": "xterm-256color", **env},
            stdin=self.inner,
            stdout=self.inner,
            stderr=self.inner,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        self.reader = threading.Thread(target=self.read, daemon=True)
        self.reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.inner)
        self.reader.join(PATIENCE)
        os.close(self.outer)

    def read(self):
        with suppress(OSError):
            while chunk := os.read(self.outer, 1 << 16):
                with self.lock:
                    self.output += chunk
                    self.stream.feed(chunk)

    def resize(self, columns, rows):
        with self.lock:
            self.screen.resize(rows, columns)
        fcntl.ioctl(self.outer, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def press(self, keys):
        os.write(self.outer, keys.encode())
        return self

    def text(self):
        with self.lock:
            return "\n".join(self.screen.display)

    def wait_for(self, text, shown=True):
        try:
            eventually(lambda: (text in self.text()) == shown)
        except AssertionError:
            raise AssertionError(f"waiting on {text!r}, in:\n{self.text()}") from None
        return self

    def assert_restored(self):
        """Waits for the program to end well, and to have left the terminal as it found it."""
        assert self.process.wait(PATIENCE) == 0
        assert termios.tcgetattr(self.inner) == self.first_modes
        # The alternate screen, the mouse and bracketed paste.
        for mode in (b"\x1b[?1049", b"\x1b[?1000", b"\x1b[?2004"):
            on, off = mode + b"h", mode + b"l"
            eventually(lambda on=on, off=off: self.output.rfind(off) > self.output.rfind(on) >= 0)
