import io
import zipfile

from ledger_core.page.downloads import _zipped
from ledger_core.reading.ledgers import LedgerSet
from tests.support.chains import Forger, verify
from tests.support.witnesses import Cosigner


def test_the_zip_of_a_ledger_holds_its_cosignatures(tmp_path):
    folder, witness = Forger().write(tmp_path / "events" / "lab"), Cosigner()
    text = (folder / "checkpoint").read_text("utf-8")
    (folder / "witnessed").mkdir()
    (folder / "witnessed" / "kept.cosigned").write_text(text + witness.line(text), "utf-8")
    (ledger,) = LedgerSet(folder).refresh().ledgers
    zipfile.ZipFile(io.BytesIO(_zipped(ledger))).extractall(tmp_path / "copy")
    assert [*verify(tmp_path / "copy" / "lab", witnesses=[witness.key]).witnessed] == [witness.key]
