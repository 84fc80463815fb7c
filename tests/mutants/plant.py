"""Usage: plant.py SEED COUNT DIR

Draws COUNT lines of core/, and writes the files that hold them under DIR with a mechanical change
at each. A change takes effect only while WEIR_MUTANT has its number, so one build serves for all.
Prints a row for each: its number, its place, what it does, and the line, with tabs between them.
"""

import pathlib
import random
import re
import sys

CONDITION = re.compile(r"^(\s*(?:\} else )?if \()(.*)$")
STATEMENT = re.compile(r"^\s+(\+\+[\w.>-]+|--[\w.>-]+|[\w.:>-]+\(.*\)|[\w.>-]+ [-+]?= .*);$")
# Leaving these out changes only what is told or asserted, or does not compile.
SPARED = re.compile(r"probe\(|notice\(|WEIR_ASSERT|static_assert|\breserve\(|^\s+(archive|visit)\(")
SWAPS = {" < ": " <= ", " <= ": " < ", " > ": " >= ", " >= ": " > ", " && ": " || ", " || ": " && "}


def split_condition(line):
    """The parts before, within and after the parentheses of an `if`, if it has all on this line."""
    found = CONDITION.match(line)
    if not found:
        return None
    before, rest = found.groups()
    depth = 1
    for at, letter in enumerate(rest):
        depth += {"(": 1, ")": -1}.get(letter, 0)
        if depth == 0:
            condition = rest[:at]
            declares = ";" in condition or " = " in condition or '"' in condition or "'" in condition
            return None if declares else (before, condition, rest[at:])
    return None


def changes_of(line, previous):
    """Each way to change the line: what it does, and the new line with `ON` for its switch."""
    if SPARED.search(line):
        return []
    if parts := split_condition(line):
        before, condition, after = parts
        others = [("negates it", f"!({condition})"), ("makes it false", "false")]
        others += [
            (f"has `{new.strip()}` for `{old.strip()}`", condition.replace(old, new, 1))
            for old, new in SWAPS.items()
            if old in condition
        ]
        return [
            (what, f"{before}ON ? static_cast<bool>({other}) : static_cast<bool>({condition}){after}")
            for what, other in others
        ]
    stands_alone = previous.rstrip().endswith((";", "{", "}")) or previous.lstrip().startswith("//")
    balanced = line.count("(") == line.count(")") and line.count("{") == line.count("}")
    if STATEMENT.match(line) and stands_alone and balanced:
        return [("leaves it out", f"if (!ON) {{ {line.strip()} }}")]
    return []


def main():
    seed, count, out = int(sys.argv[1]), int(sys.argv[2]), pathlib.Path(sys.argv[3])
    files = {path: path.read_text().split("\n") for path in sorted(pathlib.Path("core").rglob("*.cpp"))}
    places = [
        (path, index)
        for path, lines in files.items()
        for index in range(1, len(lines))
        if changes_of(lines[index], lines[index - 1])
    ]
    if count > len(places):
        sys.exit(f"core/ has only {len(places)} lines that can be changed")
    draw = random.Random(seed)
    changed = {}
    for number, (path, index) in enumerate(draw.sample(places, count), 1):
        lines = files[path]
        what, line = draw.choice(changes_of(lines[index], lines[index - 1]))
        switched = re.sub(r"\bON\b", f"weir_mutant({number})", line, count=1)
        changed.setdefault(path, list(lines))[index] = switched
        print(number, f"{path}:{index + 1}", what, lines[index].strip(), sep="\t")
    for path, lines in changed.items():
        (out / path).parent.mkdir(parents=True, exist_ok=True)
        (out / path).write_text("\n".join(lines))


main()
