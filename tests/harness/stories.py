"""Made-up histories for `perfconvctl explain`, from tests/tools/tell_story, and the marking of its answers."""

import json
import math
import random
from datetime import datetime

from .commands import BUILD, run
from .store import Store

MINUTE, HOUR, DAY, WEEK = 60, 3600, 86400, 7 * 86400
MONDAY = 1_767_571_200  # 2026-01-05, UTC
STEPS = 8064  # in which a story is played
CODE = ("new", "slower", "shared", "calls")

PLAIN = {"seed": 1, "start": MONDAY, "seconds": 6 * HOUR, "samples": 100_000, "cores": 4, "services": 2,
         "functions": 40, "swing": 0.4, "load_noise": 0.1, "load_memory": 300, "mix_noise": 0.03, "mix_memory": 60}


def plot(kind, at, until=1, size=0, service=0, **more):
    """See struct plot in tests/tools/story.h."""
    return {"kind": kind, "at": at, "until": until, "size": size, "service": service, **more}


class Story(Store):
    """A store. Each of its `plots` has gained the keys process and function."""

    def __init__(self, path, *plots, **shape):
        super().__init__(path)
        self.plan = {**PLAIN, **shape, "plots": list(plots)}
        told = run(BUILD / "tests/tools/tell_story", path, input=json.dumps(self.plan), timeout=600)
        self.plots = [{**one, **place} for one, place in zip(plots, json.loads(told.stdout))]

    def time(self, part):
        return self.plan["start"] + part * self.plan["seconds"]

    def part(self, text):
        return (datetime.fromisoformat(text).timestamp() - self.plan["start"]) / self.plan["seconds"]

    def explain(self, *options):
        return json.loads(self.ctl("explain", "--json", *(options or ["--all"])).stdout)

    def is_about(self, episode, planted):
        """Whether it has the right process and function, and a start within 2% of the span."""
        return (episode["process"], episode["function"]) == (planted["process"], planted["function"]) \
            and abs(self.part(episode["since"]) - planted["at"]) <= 0.02


def log_uniform(dice, low, high):
    return math.exp(dice.uniform(math.log(low), math.log(high)))


def draw_shape(dice, seconds):
    """A host's size, swings and noise."""
    return {
        "seed": dice.randrange(2 ** 31), "seconds": seconds, "start": MONDAY + dice.randrange(WEEK),
        "samples": round(log_uniform(dice, 300_000, 1_500_000)), "cores": log_uniform(dice, 0.5, 32),
        "services": dice.choice([1, 2, 4, 8, 16]), "functions": dice.choice([15, 40, 100, 250]),
        "swing": dice.uniform(0.1, 0.8), "office": int(dice.random() < 0.25), "weekend": dice.choice([0, 0, 0.3, 0.5]),
        "load_noise": dice.uniform(0.02, 0.25), "load_memory": seconds * log_uniform(dice, 1e-4, 1e-2),
        "mix_noise": dice.uniform(0, 0.1), "mix_memory": seconds * log_uniform(dice, 1e-4, 3e-3),
        "mix_swing": dice.choice([0, 0.05, 0.15]), "background": dice.choice([0, 0.03, 0.15]),
    }


def draw_routine(dice, shape):
    """What happens on any host, and is no episode: restarts, deployments, gaps, losses, renames, savings, cron."""
    def service():
        return dice.randrange(min(shape["services"], 4))

    plots = [plot("restart", dice.random(), size=log_uniform(dice, 1e-4, 5e-3), service=service(),
                  deploys=dice.random() < 0.5) for _ in range(dice.randrange(2, 9))]
    for kind, most in ("gap", 3), ("loss", 2):
        for _ in range(dice.randint(0, most)):
            at = dice.random()
            plots.append(plot(kind, at, at + log_uniform(dice, 1e-3, 0.05), dice.uniform(0.2, 0.9)))
    for kind, size in ("rename", 0), ("split", 0), ("faster", dice.uniform(0.2, 0.7)):
        if dice.random() < 0.3:
            plots.append(plot(kind, dice.uniform(0.1, 0.9), size=size, service=service(), deploys=True))
    if dice.random() < 0.3:
        every = 1 / dice.choice([24, 168, 500])
        plots.append(plot("job", every / 2, every * 0.6, dice.uniform(0.1, 1), every=every))
    return plots


def draw_trouble(dice, shape, routine):
    """A step and a spike in the busiest services, and a job; each while there is sampling, and apart from the rest."""
    taken = [(one["at"], one["until"] if one["kind"] == "gap" else one["at"] + one["size"] * (one["kind"] == "restart"))
             for one in routine if one["kind"] not in ("loss", "job")]

    def place(length):
        while True:
            at = round(dice.uniform(0.1, 0.9) * STEPS) / STEPS
            if all(at + length + 0.005 < since or at > until + 0.005 for since, until in taken):
                taken.append((at, at + length))
                return at, at + length

    def service():
        return dice.randrange(min(shape["services"], 2))

    return [
        plot(dice.choice(CODE), place(0)[0], 1, dice.choice([0.05, log_uniform(dice, 0.05, 0.5)]), service(),
             deploys=dice.random() < 0.7),
        plot(dice.choice(CODE), *place(log_uniform(dice, 1e-3, 0.02)), log_uniform(dice, 0.5, 5), service()),
        plot("job", *place(log_uniform(dice, 4e-4, 0.02)), log_uniform(dice, 0.3, 3)),
    ]


def draw_story(path, seed, seconds, troubled, **overrides):
    """Gives a Story, and those of its plots that are to be found."""
    dice = random.Random(seed)
    shape = {**draw_shape(dice, seconds), **overrides}
    routine = draw_routine(dice, shape)
    trouble = draw_trouble(dice, shape, routine) if troubled else []
    story = Story(path, *trouble, *routine, **shape)
    return story, story.plots[:len(trouble)]


def mark(story, planted):
    """Gives the plots that explain missed, and its episodes that are about none of them."""
    episodes = story.explain("--all", "--limit", 0)["episodes"]
    missed = []
    for one in planted:
        right = [episode for episode in episodes if story.is_about(episode, one)]
        if right:
            episodes.remove(right[0])
        else:
            missed.append(one)
    return missed, episodes
