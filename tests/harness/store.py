"""Reading samples through perfconvctl, from a store folder or a daemon alike."""

import json

from .commands import perfconvctl
from .folded import Stacks
from .requirements import require_sampling


class Source:
    def __init__(self, option, location, user=None):
        self.address = (option, location)
        self.user = user

    def ctl(self, *arguments, **settings):
        """Runs any perfconvctl command on this source."""
        return perfconvctl(*self.address, *arguments, **{"user": self.user, **settings})

    def status(self):
        return json.loads(self.ctl("status", "--json").stdout)

    def list(self, what, *selection):
        return json.loads(self.ctl("list", what, "--json", *selection).stdout)

    def export(self, format_name, *selection):
        """Gives the export as bytes."""
        return self.ctl("export", "--format", format_name, *selection, text=False).stdout

    def export_to(self, path, format_name, *selection):
        self.ctl("export", "--format", format_name, "-o", path, *selection)
        return path

    def folded(self, *selection):
        return Stacks.parse(self.ctl("export", "--format", "folded", *selection).stdout)


class Store(Source):
    """A store folder. After record(), `result` holds that command's status and output."""

    def __init__(self, path, user=None):
        super().__init__("--store", path, user)
        self.path = path
        self.result = None

    def record(self, *command, options=(), user=None, **settings):
        """Adds a run."""
        self.user = user or self.user
        require_sampling(self.user)
        self.result = self.ctl("record", *options, "--", *command, **settings)
        return self
