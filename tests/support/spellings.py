"""Writes data as TOML or JSON in a random one of the ways that people do."""

import json
import re
from itertools import count


def spell_json(data, random):
    style = random.choice([{"indent": 2}, {"indent": 4}, {"indent": "\t"}, {}, {"separators": (",", ":")}])
    text = json.dumps(data, sort_keys=random.random() < 0.3, **style) + random.choice(["", "\n"])
    return text.replace("\n", random.choice(["\n", "\r\n"]))


def spell_toml(data, random):
    """Each comment is numbered. One beside a plain value names its key, as in `# 7 of endpoint`."""
    return _Speller(random).document(data)


class _Speller:
    def __init__(self, random):
        self.random, self.numbers = random, count()
        self.indent, self.sign = random.choice(["", "", "  ", "\t"]), random.choice([" = ", " = ", "=", "   =  "])
        self.chatter = random.choice([0, 0.2, 0.6])
        self.weights = random.choice([(1, 0, 0), (6, 1, 1), (1, 1, 1), (2, 4, 0), (2, 0, 4)])

    def document(self, data):
        pairs, blocks = self.table(data, (), ())
        text = "\n".join([*pairs, *blocks, *self.above()]) + self.random.choice(["\n", "\n", ""])
        return text.replace("\n", self.random.choice(["\n", "\n", "\r\n"]))

    def table(self, data, path, dotted):
        pairs, blocks = [], []
        for name, value in data.items():
            is_listed = isinstance(value, list) and value and all(isinstance(entry, dict) for entry in value)
            [way] = self.random.choices(["header", "dotted", "inline"], self.weights)
            if is_listed and way != "inline":
                blocks += (line for entry in value for line in self.block(entry, (*path, name), 2))
            elif isinstance(value, dict) and way == "header":
                blocks += self.block(value, (*path, name), 1)
            elif isinstance(value, dict) and value and way == "dotted":
                own, below = self.table(value, (*path, name), (*dotted, name))
                pairs, blocks = pairs + own, blocks + below
            else:
                line = f"{self.indent}{self.key(*dotted, name)}{self.sign}{self.value(value)}"
                pairs += [*self.above(), line + self.comment("" if isinstance(value, dict | list) else f" of {name}")]
        return pairs, blocks

    def block(self, data, path, brackets):
        pairs, blocks = self.table(data, path, ())
        if brackets == 1 and blocks and not pairs and self.maybe(0.5):
            return blocks
        padding = " " * self.maybe(0.1)
        header = f"{self.indent}{'[' * brackets}{padding}{self.key(*path)}{padding}{']' * brackets}{self.comment()}"
        own = [*self.above(), *[""] * self.maybe(0.8), *self.above(), header, *pairs]
        is_late = brackets == 1 and self.maybe(0.1) and not any("." in pair for pair in pairs)
        return blocks + own if is_late else own + blocks

    def value(self, value):
        if isinstance(value, dict):
            padding = " " * self.maybe(0.7)
            return "{" + padding + ", ".join(self.inline_pairs(value, ())) + padding + "}"
        if isinstance(value, list):
            return self.array([self.value(entry) for entry in value])
        if not isinstance(value, str) or "'" in value or not value.isprintable():
            return json.dumps(value)
        ways = [json.dumps(value, ensure_ascii=False), f"'{value}'", f"'''{value}'''", f'""{json.dumps(value)}""']
        return self.random.choices([*ways, f"'''\n{value}'''"], [10, 5, 1, 1, 1])[0]

    def inline_pairs(self, data, dotted):
        for name, value in data.items():
            if isinstance(value, dict) and value and self.maybe(0.25):
                yield from self.inline_pairs(value, (*dotted, name))
            else:
                yield f"{self.key(*dotted, name)}{self.sign}{self.value(value)}"

    def array(self, entries):
        if self.maybe(0.4):
            return f"[{', '.join(entries)}]"
        if self.maybe(0.15):
            return "[ " + "\n, ".join(entry + self.comment() for entry in entries) + "\n]"
        commas = [*"," * (len(entries) - 1), self.random.choice([",", ""])]
        lines = [
            line
            for entry, comma in zip(entries, commas, strict=False)
            for line in (*self.above(), f"{self.indent}  {entry}{comma}{self.comment()}")
        ]
        return "\n".join([f"[{self.comment()}", *lines, *self.above(), f"{self.indent}]"])

    def key(self, *names):
        def spelled(name):
            is_bare = re.fullmatch(r"[\w-]+", name, re.A) and self.maybe(0.9)
            return name if is_bare else self.random.choice([f'"{name}"', f"'{name}'"])

        return (" . " if self.maybe(0.05) else ".").join(map(spelled, names))

    def above(self):
        return [self.indent + comment.lstrip() for comment in [self.comment()] if comment]

    def comment(self, about=""):
        noise = self.random.choice(["", "", ", 'it' = [{", ' "# ]}'])
        return f" # {next(self.numbers)}{about}{noise};" if self.maybe(self.chatter) else ""

    def maybe(self, chance):
        return self.random.random() < chance
