"""A Hypothesis strategy for valid patterns, with arrays and sizes that fit them."""

import math
from typing import NamedTuple

from hypothesis import strategies as st

NAMES = ["a", "b2", "chan_nel", "高", "é", "w", "r", "s"]


class Case(NamedTuple):
    pattern: str
    shape: tuple
    sizes: dict


@st.composite
def _grouped(draw, axes):
    groups = []
    for axis in axes:
        if groups and draw(st.booleans()):
            groups[-1].append(axis)
        else:
            groups.append([axis])
    if draw(st.integers(0, 3)) == 0:
        groups.insert(draw(st.integers(0, len(groups))), [])
    return groups


@st.composite
def _written(draw, groups):
    words = []
    for group in groups:
        word = " ".join(map(str, group or draw(st.sampled_from([[], [1]]))))
        is_bare = word and " " not in word and (word == "..." or draw(st.integers(0, 4)))
        words.append(word if is_bare else f"({word})")
    return " ".join(words)


@st.composite
def pattern_cases(draw, operation, min_rank=0):
    """Axes are names, anonymous sizes (ints) or "..."."""
    names = NAMES[: draw(st.integers(min_rank, 5))]
    length = {name: draw(st.sampled_from([2, 3, 1, 4])) for name in NAMES}
    anonymous = draw(st.lists(st.integers(2, 3), max_size=1))
    left = draw(_grouped(draw(st.permutations(names + anonymous * (operation == "reduce")))))
    sizes, shape = {}, []
    for group in left:
        shape.append(math.prod(length.get(axis, axis) for axis in group))
        named = [axis for axis in group if axis in length]
        inferred = draw(st.sampled_from([*named, *named, None]))
        sizes |= {name: length[name] for name in named if name != inferred}
    right = list(names)
    if draw(st.booleans()):
        at = draw(st.integers(0, len(left)))
        left.insert(at, ["..."])
        shape[at:at] = draw(st.lists(st.integers(1, 3), max_size=2))
        right.append("...")
    if operation == "reduce":
        right = [axis for axis in right if draw(st.booleans())]
    if operation == "repeat":
        new = NAMES[-2:][: draw(st.integers(0, 2))]
        sizes |= {name: length[name] for name in new}
        right += new + anonymous
    right = draw(_grouped(draw(st.permutations(right))))
    return Case(f"{draw(_written(left))} -> {draw(_written(right))}", tuple(shape), sizes)
