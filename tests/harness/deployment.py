"""A Python service with two functions named run, in cart/jobs.py and mail/jobs.py, deployed into any folder."""

from .requirements import require, require_root

JOB = """\
import time


def run():
    end = time.thread_time() + {milliseconds} / 1000
    while time.thread_time() < end:
        sum(range(20000))
"""

MAIN = """\
import cart.jobs
import mail.jobs

for _ in range(50):
    cart.jobs.run()
    mail.jobs.run()
"""


def deploy(folder, cart=9, mail=3):
    """Gives the command. Each of its 50 rounds spends so many milliseconds of CPU time in each function,
    nearly all of it in the interpreter's native code."""
    require_root("to load BPF programs")
    for package, milliseconds in ("cart", cart), ("mail", mail):
        (folder / package).mkdir(parents=True)
        (folder / package / "jobs.py").write_text(JOB.format(milliseconds=milliseconds))
    (folder / "main.py").write_text(MAIN)
    return require("/usr/bin/python3"), "-B", folder / "main.py"
