"""Time and memory of a call or a command."""

import subprocess
import sys
import threading
import time
from contextlib import suppress

import numpy as np
import psutil


def seconds(function, *arguments, repeats):
    """The median, after one call that is not counted."""
    function(*arguments)
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function(*arguments)
        times.append(time.perf_counter() - start)
    return np.median(times)


def measured(function):
    """Its result, its seconds, and the peak gigabytes of this process and all below it."""
    own, done, sizes = psutil.Process(), threading.Event(), [0]

    def watch():
        while True:
            with suppress(psutil.NoSuchProcess):
                sizes.append(sum(p.memory_info().rss for p in (own, *own.children(True))))
            if done.wait(0.25):
                return

    (watcher := threading.Thread(target=watch, daemon=True)).start()
    start = time.perf_counter()
    result = function()
    taken = time.perf_counter() - start
    done.set()
    watcher.join()
    return result, taken, max(sizes) / 1e9


def command(*arguments):
    subprocess.run(
        [sys.executable, "-m", "hbci", *map(str, arguments)], check=True, capture_output=True
    )
