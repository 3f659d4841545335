"""JSONC texts with numbered comments, to see that an edit loses none."""

import json
import re


def written(rng, data):
    """The data as JSONC, with comments, white space and trailing commas in every place that allows them."""
    newline = rng.choice(["\n", "\r\n"])
    numbers = iter(range(10**6))

    def gap():
        comments = [f"/* c{next(numbers)}; */", f' // c{next(numbers)}; "}},{newline}']
        return rng.choice(["", "", " ", f"{newline}  ", f"{newline}\t", *comments])

    def write(item):
        if not isinstance(item, dict | list):
            return json.dumps(item, ensure_ascii=rng.random() < 0.5)
        if isinstance(item, dict):
            members, ends = [f"{write(k)}{gap()}:{gap()}{write(v)}" for k, v in item.items()], "{}"
        else:
            members, ends = [write(member) for member in item], "[]"
        trailing = rng.choice(["", ","]) if members else ""
        return ends[0] + ",".join(gap() + member + gap() for member in members) + trailing + gap() + ends[1]

    return gap() + write(data) + gap()


def comments(text):
    return re.findall(r"c\d+;", text)
