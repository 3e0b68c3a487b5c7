"""All that has changed in what release cf55275 printed. Each function edits that release's output."""

import re

STREAM = ", on this stream of questions."
UNSEEN = ", leaving out questions dearer than any seen."


def _saving(margin, scope=STREAM, arm="lean", baseline="base", ratio=0.8, measure="processed tokens"):
    return (
        f"{arm} scores at most {margin} points below {baseline} "
        f"and takes at most {ratio} times {baseline}'s {measure}{scope}"
    )


_CHEAPER = "lean takes at most 0.6 times base's processed tokens"
_EXPERIMENTS_BY_CLAIM = {
    _saving(15): "cautions/first cosigned/clean cosigned/forked cosigned-fork-bfa4cfe8/clean "
    "cosigned-fork-bfa4cfe8/forked mishaps/abandoned mishaps/paused mishaps/mended mishaps/ended "
    "mishaps/foreign-call mishaps/disputed upgraded/baseline-raised",
    _saving(50): "mishaps/failed-calls texts/private texts/disclosed texts/copied texts/copied-private "
    "upgraded/amended upgraded/private upgraded/disclosed upgraded/frozen upgraded/preregistered "
    "upgraded/ended upgraded/killed wires/choices wires/command",
    # These have not run, so their claim is rule 3's.
    _saving(15, UNSEEN): "cautions/other mishaps/frozen mishaps/withdrawn mishaps/overdue",
    _saving(55, measure="price"): "cautions/many",
    _saving(50, measure="price"): "wires/formats",
    _saving(15, arm="S", baseline="G"): "pilots/cancelled pilots/waiting",
    _saving(50, arm="S", baseline="G"): "upgraded/specialists",
    _saving(15, arm="S", baseline="G", ratio=0.5): "pilots/one-slot",
    _saving(15, arm="S", baseline="G-whole", ratio=0.5): "pilots/whole-cache",
    f"{_CHEAPER}{STREAM}": "claims/dearer",
    f"{_CHEAPER} and takes at most 50 times base's time{STREAM}": "claims/shared-cache",
    f"{_CHEAPER} and stays under base in cumulative processed tokens "
    f"from question 3 on{STREAM}": "claims/capped",
    "either a scores above base; or b scores above base.": "claims/any-of",
    "lean scores within 30 points of base.": "claims/samples",
    "lean scores above base.": "texts/judged texts/judged-private",
}
CLAIMS = {name: claim for claim, names in _EXPERIMENTS_BY_CLAIM.items() for name in names.split()}

UNINFORMATIVE_TODAY = {
    # Five losses in five, at the second attempt's alpha, leave the upper end at +4 points.
    "cautions/first": 2,
    # Two questions put the lower end of the ratio at 0.26.
    "claims/dearer": 2,
    # The bare ratio passed these, on nine questions at most. Its interval does not.
    **dict.fromkeys(("cautions/many", "claims/shared-cache", "texts/private", "texts/disclosed"), 2),
    **{f"upgraded/{name}": 1 for name in ("amended", "private", "disclosed", "ended")},
}
"""The runs that gain the caution `rule-version`, with the rule that each ran under."""
CAUTIONED_ALREADY = {"upgraded/frozen": 1, "upgraded/baseline-raised": 1}


def _caution(version):
    return (
        f"It was recorded under version {version} of the rule, and keeps that label. "
        "By today's rule it would be UNINFORMATIVE."
    )


def error(released):
    return released.replace(
        "is SUPPORTED only by version 1 of the rule, and not by today's.",
        "is recorded as SUPPORTED, but by today's rule, with every attempt in sight, it is UNINFORMATIVE.",
    )


def data(line, released):
    if line.startswith("show"):
        _add_to_details(released)
    if line.startswith("export calls"):
        released = [call | {"currency": None} for call in released]
    if line.startswith(("show", "list", "audit", "export experiments")):
        for row in released if isinstance(released, list) else [released]:
            name = f"{row['ledger']}/{row['experiment']}"
            row["claim"] = CLAIMS[name]
            if isinstance(caveats := row["caveats"], list):
                row["caveats"] = [each for each in caveats if _is_still_said(name, each)]
            else:
                row["caveats"] = re.sub(" ?No isolation check.*", "", caveats)
            if version := UNINFORMATIVE_TODAY.get(name):
                row["cautions"].insert(0, {"kind": "rule-version", "text": _caution(version)})
    return released


def _is_still_said(name, caveat):
    return "No isolation check" not in caveat or CLAIMS[name].startswith("S ")


def without_candidates(today):
    """That release gave none. Where the rule tests one arm, its label must be the experiment's."""
    for row in today if isinstance(today, list) else [today]:
        if (spent := row.pop("spent", None)) is not None:
            assert spent["amount"] > 0
        if len(candidates := row.pop("candidates", [])) == 1:
            assert candidates[0]["label"] == row["label"]
    return today


def _add_to_details(shown):
    shown["series"] = None
    shown["attempt"] = 1 if shown["stage"] == "frozen" else None  # Rules 1 and 2 counted none.
    for arm in shown["arms"].values():
        arm["failed_calls"] = 0
    for check in shown["checks"]:
        check |= {"doubt": None, "was_warmed": False}
        _drop_if_null(check, "method")
    for plan in (shown["plan"], *(version["plan"] for version in shown["history"])):
        plan["run"]["max_tokens"] = None
        _drop_if_null(plan["faults"], "worst_case")
        for check in plan["rule"]["quality"]:
            _drop_if_null(check, "method")


def _drop_if_null(owner, key):
    if key in owner and owner[key] is None:
        del owner[key]


def text(line, released):
    match line.split():
        case ["audit", *words]:
            released = re.sub(r"(?m)^ *No isolation check.*\n", "", released)
            if words[0] != "--all":
                return re.sub(
                    r"\A(\S+): .*\n", lambda top: f"{top[0]}The claim: {CLAIMS[top[1]]}\n", released
                )
        case ["export", "calls", *_]:
            header, _, rows = released.partition("\r\n")
            return f'{header},"currency"\r\n' + rows.replace("\r\n", ',""\r\n')
        case ["list"]:
            released = re.sub(r"(?m);? *no isolation check$|no isolation check; ", "", released)
            for name in UNINFORMATIVE_TODAY:
                released = re.sub(rf"(?m)^{name} .*cautions: ", r"\g<0>rule-version, ", released)
        case ["verify", path] if path.startswith("reports/"):
            return _checked_report(released)
    return released


def sentences_shown(line, released):
    """What `show` said in words. Its layout and its tables of figures are another's now."""
    name = released.partition(": ")[0] if line.startswith("show") else "texts/judged"
    released = re.sub(r"(?m)^(- |Result: )", "", released)  # Markdown's.
    _, *lines = (" ".join(line.split()) for line in released.split("\n"))
    is_a_figure = re.compile(r"\S+( [\d,./%e-]+)+$|Arm |Tag Questions|\S+'s calls ")
    renamed = {"Disagreements": "Disagreements with the record", "No label: it is": "It is"}
    for line in lines:
        for old, new in renamed.items():
            line = line.replace(old, new)
        if line and not is_a_figure.match(line) and _is_still_said(name, line):
            yield from re.sub(r" \(recorded as (.*)\)$", r"\nThe ledger records \1", line).split("\n")
    yield CLAIMS[name]
    yield from [_caution(UNINFORMATIVE_TODAY[name])] if name in UNINFORMATIVE_TODAY else []


def _checked_report(released):
    name = re.search(r"gives (\S+) the label shown", released)[1]
    if not (version := (UNINFORMATIVE_TODAY | CAUTIONED_ALREADY).get(name)):
        return released
    newer = f"    - That it shows every caution. This one is newer than the file: {_caution(version)}\n"
    released = released.replace("Every word, figure, tag", "Every figure, label, tag", 1)
    return released.replace("  Not proved:\n", f"  Not proved:\n{newer}", 1)
