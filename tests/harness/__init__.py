"""What tests import: `from harness import perfconvctl, require, wait_until`."""

from .cgroup import Cgroup
from .commands import BUILD, ROOT, perfconvctl, public_folder, run, wait_until
from .daemon import Daemon
from .folded import Stacks
from .programs import PROGRAMS, Compiler, Program, marked_line, start_program
from .requirements import require, require_root, require_sampling, unavailable
from .store import Source, Store
from .user import Unprivileged

__all__ = [
    "BUILD", "PROGRAMS", "ROOT", "Cgroup", "Compiler", "Daemon", "Program", "Source", "Stacks", "Store",
    "Unprivileged", "marked_line", "perfconvctl", "public_folder", "require", "require_root",
    "require_sampling", "run", "start_program", "unavailable", "wait_until",
]
