"""All that rule 3 changes in what release cf55275 printed. Each function edits that release's output."""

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
            if version := UNINFORMATIVE_TODAY.get(name):
                row["cautions"].insert(0, {"kind": "rule-version", "text": _caution(version)})
    return released


def without_candidates(today):
    """That release gave none. Where the rule tests one arm, its label must be the experiment's."""
    for row in today if isinstance(today, list) else [today]:
        if (spent := row.pop("spent", None)) is not None:
            assert spent["amount"] > 0
        if len(candidates := row.pop("candidates", [])) == 1:
            assert candidates[0]["label"] == row["label"]
    return today


def _add_to_details(shown):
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
        case ["show", *_]:
            return _shown(released)
        case ["audit", name, *_] if name != "--all":
            return re.sub(r"\A(\S+): .*\n", lambda top: f"{top[0]}The claim: {CLAIMS[top[1]]}\n", released)
        case ["report", "judged", _, "--markdown"]:
            return released.replace("**: ", f"**: {CLAIMS['texts/judged']}\n\nThe author asked: ", 1)
        case ["export", "calls", *_]:
            header, _, rows = released.partition("\r\n")
            return f'{header},"currency"\r\n' + rows.replace("\r\n", ',""\r\n')
        case ["list"]:
            for name in UNINFORMATIVE_TODAY:
                released = re.sub(rf"(?m)^{name} .*cautions: ", r"\g<0>rule-version, ", released)
        case ["verify", path] if path.startswith("reports/"):
            return _checked_report(released)
    return released


def _shown(released):
    name, _, rest = released.partition(": ")
    if version := UNINFORMATIVE_TODAY.get(name):
        rest = rest.replace("\nCaution (", f"\nCaution (rule-version): {_caution(version)}\nCaution (", 1)
    return f"{name} tests the claim: {CLAIMS[name]}\nThe author asked: {rest}"


def _checked_report(released):
    name = re.search(r"gives (\S+) the label shown", released)[1]
    if not (version := (UNINFORMATIVE_TODAY | CAUTIONED_ALREADY).get(name)):
        return released
    newer = f"    - That it shows every caution. This one is newer than the file: {_caution(version)}\n"
    released = released.replace("Every word, figure, tag", "Every figure, label, tag", 1)
    return released.replace("  Not proved:\n", f"  Not proved:\n{newer}", 1)
