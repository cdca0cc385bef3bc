"""The folded format, parsed."""

from collections import Counter


class Stacks(Counter):
    """Maps (comm, outermost frame, ..., leaf) to its weight. total() is the sum."""

    @classmethod
    def parse(cls, text):
        stacks = cls()
        for line in filter(None, text.split("\n")):
            frames, weight = line.rsplit(" ", 1)
            stacks[tuple(frames.split(";"))] += int(weight)
        return stacks

    def where(self, predicate):
        return Stacks({stack: weight for stack, weight in self.items() if predicate(stack)})

    def of(self, comm):
        return self.where(lambda stack: stack[0] == comm)

    def through(self, *chain):
        """The stacks in which each of these frames directly calls the next."""
        return self.where(lambda stack: any(stack[i:i + len(chain)] == chain for i in range(1, len(stack))))

    def whole(self):
        return self.where(lambda stack: "[truncated]" not in stack[1:2])

    def share(self, *chain):
        """The part of the weight, from 0 to 1, that passes through the chain."""
        assert self, "there are no samples"
        return self.through(*chain).total() / self.total()
