"""Where a reply's reasoning ends."""

import re

_NAME = "think|thinking|thoughts?|reasoning|reflection|scratchpad|analysis"
_TAGS = re.compile(
    rf"""
      <(?P<slash>/)?(?:\w{{1,20}}:)?(?P<name>{_NAME})(?:\s[^<>]{{0,200}})?(?<!/)>
    | (?P<opens>(?-i:\[THINK\]) | ◁think▷ | <\|(?:begin_of_thought|start_thinking)\|> | <\|channel>thought
        | <\|channel\|>(?:analysis|commentary)
        | (?-i:\Aanalysis(?=[A-Z])))  # harmony, from a server that drops special tokens
    | \[/think\] | ◁/think▷ | <\|(?:end_of_thought|end_thinking)\|> | <channel\|>
    | <\|channel\|>final[^<]{{0,40}}(?:<\|constrain\|>\w{{0,20}})?<\|message\|> | (?-i:assistantfinal)
    """,
    re.IGNORECASE | re.VERBOSE,
)
_WRAPPERS = re.compile(r"<\|(?:return|end|(?:begin|end)_of_solution|(?:START|END)_RESPONSE)\|>")


def after_reasoning(reply: str) -> str | None:
    """The text after the last block of reasoning, or None if the reply ends inside one."""
    start, inside = 0, None
    for tag in _TAGS.finditer(reply):
        name = (tag["name"] or "think").lower()
        if tag["opens"] or (tag["name"] and not tag["slash"]):
            inside = inside or name
        # A closing tag may stand alone: the chat template opened it. A nested block's ends nothing.
        elif inside in (None, name) or name.startswith("think"):
            start, inside = tag.end(), None
    return None if inside else _WRAPPERS.sub("", reply[start:])
