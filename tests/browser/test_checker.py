"""The checker as a stranger uses it: from a disk, with the network off."""

import base64
import shutil

import pytest

from ledger_core.browser.checking import MOST_BYTES
from ledger_core.reading.ledgers import LedgerSet
from ledger_core.render.archive import zipped
from ledger_core.render.report.writing import write_report
from tests.page.hostile import HOSTILE, NAME, hostile_ledger
from tests.released.fixtures import FORMAT_2
from tests.report.files import Shown, edited, members, repacked
from tests.support.chains import key_of
from tests.support.forgery import LIES, forge

pytestmark = pytest.mark.real

LINES = "ledgers/mine/000000.jsonl"
STATE = "document.body.dataset.state"


@pytest.fixture(scope="module")
def tab(either, checker):
    yield either.open_checker(checker)
    assert [url for url in either.asked if not url.startswith(("blob:", "data:"))] in ([], [checker.as_uri()])


def report_of(events, name, file):
    ledgers = LedgerSet(events).refresh()
    file.write_bytes(
        write_report(ledgers.find(name), [(each.name, each.folder) for each in ledgers.ledgers]).html
    )
    return file


def test_a_good_report_gives_the_decision_and_its_evidence(tab, report, command):
    told = command("show", "trial", report, "--json").json()
    assert tab.check(report) == 0 and tab.text("#result h2") == "The record holds"
    screen = tab.text(".decision")
    assert screen.startswith(f"SUPPORTED The claim: {told['claim']}") and len(told["evidence"]) == 5
    for line in told["evidence"]:
        assert f"{line['question']} {line['answer']}" in screen
    assert tab.text(".outcomes") in Shown(report).text


def test_the_owners_key_is_shown_and_compared(tab, report, command):
    owner = command("verify", report, "--json").json()["ledgers"][0]["owner"]
    assert tab.check(report) == 0 and tab.text(".verdict code") == owner
    stranger = key_of("stranger")
    for given, said in [
        (f" {owner}\n", "That is the owner’s key."),
        (stranger.verifier.text, "That is not the owner’s key"),
        (stranger.secret(), "That is no owner’s key: that is a private key"),
    ]:
        tab.type(".verdict input", given)
        tab.wait('document.querySelector("output").innerText')
        assert tab.text("output").startswith(said)


def test_an_edited_report_fails_and_shows_no_decision(tab, report, tmp_path):
    assert tab.check(edited(report, tmp_path / "edited.html", "<td>1,800</td>", "<td>1,300</td>")) == 1
    shown = tab.text("#result")
    assert "edited.html: line " in shown and "1,300" in shown and "SUPPORTED" not in shown


def test_an_edited_event_fails_by_its_signature(tab, report, tmp_path):
    """Only the browser's own check of the signature gives this cause, and at this line."""
    lines = members(report)[LINES]
    number = lines.partition(b"no idea")[0].count(b"\n") + 1
    assert tab.check(repacked(report, tmp_path / "x.html", {LINES: lines.replace(b"no idea", b"4", 1)})) == 1
    assert f"000000.jsonl line {number}: the signature does not match" in tab.text("#result")


def test_a_record_that_its_owner_forged_fails_the_audit(tab, tmp_path):
    forge(tmp_path / "events/lab", LIES["wrong grade"])
    (archive := tmp_path / "forged.zip").write_bytes(
        zipped(LedgerSet(tmp_path / "events").refresh().ledgers, "x")
    )
    for file in (archive, report_of(tmp_path / "events", "pilot", tmp_path / "forged.html")):
        assert tab.check(file) == 1 and LIES["wrong grade"].caught_by in tab.text("#result .verdict")
        assert tab.text(".decision .label") == "NOT EVALUABLE"


def test_nothing_in_the_file_is_run_or_fetched(tab, report, tmp_path):
    trap = "</main><script>window.trapped=1</script><img src=trap.png onerror='window.trapped=1'>"
    assert tab.check(edited(report, tmp_path / "<img src=trap.png>.html", "</main>", trap)) == 1
    assert "<img src=trap.png>.html" in tab.text("#result")
    hostile_ledger(tmp_path / "events")
    assert tab.check(report_of(tmp_path / "events", NAME, tmp_path / "hostile.html")) == 0
    assert f"caveat {HOSTILE}" in tab.text(".decision")
    assert tab.value(
        '[window.trapped ?? 0, document.querySelectorAll("#result :is(img, script, a)").length]'
    ) == [0, 0]


def test_what_it_cannot_check_is_named(tab, tmp_path):
    for ledger, named in [("pilots", ["Who issued the timestamp"]), ("cosigned", ["cosignatures", "Sigsum"])]:
        archive = shutil.make_archive(tmp_path / ledger, "zip", FORMAT_2 / "events", ledger)
        assert tab.check(archive) == 0 and all(words in tab.text(".gaps") for words in named)


def test_a_file_past_the_limit_is_refused_unread(tab, tmp_path):
    with (file := tmp_path / "huge.html").open("wb") as opened:
        opened.truncate(MOST_BYTES + 1)
    assert tab.check(file) is None and "over this page’s limit of 50 MB" in tab.text("#cause")


def test_a_dropped_file_is_checked_with_progress(offline, checker, report):
    content = base64.b64encode(report.read_bytes()).decode()
    offline.open_checker(checker).value(
        f"""(() => {{
            window.seen = [];
            const progress = document.getElementById("progress");
            new MutationObserver(() => seen.push(progress.innerText)).observe(progress, {{childList: true}});
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([Uint8Array.fromBase64("{content}")], "report.html"));
            document.body.dispatchEvent(new DragEvent("drop", {{dataTransfer, bubbles: true}}));
        }})()"""
    )
    offline.wait(f'{STATE} == "done"')
    events = members(report)[LINES].count(b"\n")
    assert f"Checked: {events} of {events} events" in offline.value("seen")
    assert offline.text("#result h2") == "The record holds"


@pytest.mark.parametrize(
    "lack",
    [
        "delete window.WebAssembly",
        "SubtleCrypto.prototype.importKey = async () => { throw new DOMException('', 'NotSupportedError') }",
        "SubtleCrypto.prototype.verify = async () => true",
        None,
    ],
    ids=["no WebAssembly", "no Ed25519", "lax Ed25519", "no script"],
)
def test_an_old_browser_is_told_so(browser, checker, expect, lack):
    with browser.new_context(offline=True, java_script_enabled=bool(lack)) as context:
        context.add_init_script(lack or "")
        page = context.new_page()
        page.goto(checker.as_uri())
        expect(page.get_by_text("This browser is too old")).to_be_visible()
        expect(page.get_by_text("Drop a file")).to_be_hidden()
