"""What a consumer of the output topics knows, and ways to look at a resolver's groups."""

from collections import defaultdict


class Replica:
    def __init__(self):
        self.entities, self.links, self.events, self.ended = {}, {}, [], set()

    def read(self, outputs):
        for output in outputs:
            if output.topic == "events":
                self.events.append(output.value)
                continue
            table = getattr(self, output.topic)
            if output.value is None:
                table.pop(output.key, None)
                if output.topic == "entities":
                    self.ended.add(output.key)
                continue
            if output.topic == "entities":
                assert output.key not in self.ended, "an id was used again"
                assert output.key not in table or table[output.key].version < output.value.version
            table[output.key] = output.value
        return self

    def check(self):
        """Every record is in exactly one entity, and both topics say the same."""
        listed = [(f"{m.source}/{m.id}", e.id) for e in self.entities.values() for m in e.members]
        assert sorted(listed) == sorted((key, link.entity) for key, link in self.links.items())

    def of_type(self, type):
        return [event for event in self.events if event.type == type]


def groups(resolver):
    """The ids of each entity's records, in order."""
    return sorted(sorted(member.id for member in e.members) for e in resolver.entities())


def pair_scores(found, truth):
    """Precision and recall, by listing the pairs."""

    def pairs(labels):
        members = defaultdict(list)
        for i, label in enumerate(labels):
            members[label].append(i)
        return {(a, b) for group in members.values() for a in group for b in group if a < b}

    ours, theirs = pairs(found), pairs(truth)
    return len(ours & theirs) / max(len(ours), 1), len(ours & theirs) / max(len(theirs), 1)
