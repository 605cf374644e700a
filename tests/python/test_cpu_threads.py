"""Each runs in a process of its own, which it may fork, and which exits with workers asleep."""

import subprocess
import sys
import textwrap

PRELUDE = """
import os, signal, sys, threading
sys.modules["torch"] = None  # it takes seconds to import
import numpy as np
import topkgen

signal.alarm(60)
scores = np.random.default_rng(0).standard_normal((32, 32768), np.float32)
wanted = topkgen.topk(scores, 64)

def select():
    assert np.array_equal(topkgen.topk(scores, 64), wanted)

def threads():
    return set(os.listdir("/proc/self/task"))
"""


def run(script, before=""):
    command = [sys.executable, "-c", textwrap.dedent(before) + PRELUDE + textwrap.dedent(script)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def test_workers_stay_between_calls():
    run("""
        for count in (3, 2, 1, 3):
            topkgen.configure(cpu_threads=count)
            others = threads()
            select()
            workers = threads() - others
            select()
            assert len(workers) == count - 1 and threads() - others == workers
    """)


def test_a_child_works_though_another_thread_calls_and_configures():
    run("""
        def keep_calling():
            while not done.is_set():
                topkgen.configure(cpu_threads=3)
                select()

        done = threading.Event()
        topkgen.configure(cpu_threads=3)
        threading.excepthook = lambda _: os._exit(1)
        caller = threading.Thread(target=keep_calling, daemon=True)
        caller.start()
        for _ in range(20):
            if (child := os.fork()) == 0:
                signal.alarm(20)
                select()
                assert len(threads()) == 3
                topkgen.configure()
                select()
                os._exit(0)
            assert os.waitpid(child, 0)[1] == 0
        done.set()
        caller.join()
    """)


def test_a_fork_hook_from_before_the_import_may_configure():
    hook = """
        import os, signal
        os.register_at_fork(after_in_child=lambda: (signal.alarm(20), topkgen.configure()))
    """
    script = """
        if (child := os.fork()) == 0:
            select()
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0
    """
    run(script, before=hook)
