from itertools import repeat


def run(turns):
    for _ in repeat(None, turns):
        pass
