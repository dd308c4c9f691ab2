import shutil
import stat
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509

from camdot.cli import main
from camdot.client.privacy.policy import Policy
from camdot.common.deployment.kit import (
    Admissions,
    Consortium,
    Identity,
    Watched,
    expiry_warning,
    occupy,
)
from camdot.common.errors import DeploymentError, FormatError

FOUND = ["--sites", "A, B,C", "--host", "camdot.example.org", "--port", "9443"]


def provision(kits, *options):
    return main(["provision", *options, "--out", str(kits)])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def changed(folder, before):
    after = contents(folder)
    return {str(path.relative_to(folder)) for path in after if after[path] != before.get(path)}


@pytest.fixture
def kits(tmp_path):
    assert provision(tmp_path / "kits", *FOUND) == 0
    return tmp_path / "kits"


def test_it_says_who_must_run_it_and_who_gets_each_kit(tmp_path, capsys):
    provision(tmp_path, *FOUND)
    said = capsys.readouterr().out
    assert "never the server's operator" in said
    assert "its owner alone" in said
    assert f"{tmp_path / 'B'} to site B" in said


def test_kits_are_for_their_owner_only(kits):
    modes = {stat.S_IMODE(path.stat().st_mode) for path in kits.rglob("*")}
    assert modes == {0o600, 0o700}


def test_a_secret_is_only_where_it_is_needed(kits):
    def holders(secret):
        return {
            path.parent.name for path, text in contents(kits).items() if secret.encode() in text
        }

    identity = Identity.read(kits / "A")
    assert holders(Consortium.read(kits / "A").sealing_key) == {"A", "B", "C", "custodian"}
    assert holders(identity.signing_key) == {"A"}
    assert holders(identity.node_key.splitlines()[2]) == {"A"}


def test_a_new_kit_has_the_default_policy(kits):
    assert Policy.read(kits / "A") == Policy()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (FOUND, "never overwritten"),
        (["--sites", "X,Y", *FOUND[2:]], "never overwritten"),
        (["--add", "D,a"], "'a' is taken"),
        (["--add", "Server"], "'Server' is taken"),
        (["--add", "../D"], "cannot name a site"),
        (["--add", "D,"], "cannot name a site"),
        (["--add", "D", "--port", "1"], "go with --sites"),
        (["--revoke", "Z"], "the sites are A, B, C"),
        (["--renew", "--days", "0"], "--days must be"),
        (["--renew", "--host", "0.0.0.0"], "by which sites reach"),
        (["--renew", "--host", "https://camdot.example.org"], "no scheme or port"),
        (["--renew", "--port", "70000"], "--port must be"),
    ],
)
def test_a_refused_change_names_its_cause_and_changes_nothing(kits, capsys, options, cause):
    before = contents(kits)
    assert provision(kits, *options) == 1
    assert cause in capsys.readouterr().err
    assert contents(kits) == before


def test_a_site_is_added_after_the_kits_were_handed_out(kits):
    old = Consortium.read(kits / "A")
    for name in ("server", "A", "B", "C"):
        shutil.rmtree(kits / name)
    assert provision(kits, "--add", "D") == 0
    new = Consortium.read(kits / "A")
    assert new == Consortium.read(kits / "D")
    assert (new.sealing_key, new.roster["B"]) == (old.sealing_key, old.roster["B"])
    assert list(Admissions.read(kits / "server").node_keys) == list(new.roster) == list("ABCD")


def test_revoking_gives_the_others_a_key_that_the_revoked_site_lacks(kits):
    before = contents(kits)
    assert provision(kits, "--revoke", "B") == 0
    a, b, c = (Consortium.read(kits / name) for name in "ABC")
    assert a.sealing_key == c.sealing_key != b.sealing_key
    assert list(a.roster) == list(Admissions.read(kits / "server").node_keys) == ["A", "C"]
    assert not any(name.endswith(("identity.json", ".toml")) for name in changed(kits, before))


def test_renewing_touches_the_certificate_alone(kits):
    before = contents(kits)
    assert provision(kits, "--renew", "--days", "1000") == 0
    assert changed(kits, before) == {"server/tls.pem"}
    certificate = x509.load_pem_x509_certificate((kits / "server/tls.pem").read_bytes())
    assert (certificate.not_valid_after_utc - datetime.now(UTC)).days == 999


def test_moving_the_server_reaches_every_site(kits):
    assert provision(kits, "--renew", "--host", "2001:db8::1") == 0
    assert str(Consortium.read(kits / "C").address) == "[2001:db8::1]:9443"


def test_the_warning_starts_thirty_days_before_expiry():
    now = datetime.now(UTC)
    assert expiry_warning(now + timedelta(days=31)) is None
    assert "expires on" in expiry_warning(now + timedelta(days=29))
    assert "expired on" in expiry_warning(now - timedelta(days=1))


def test_a_kit_of_a_later_format_is_refused_without_quoting_it(kits):
    path = kits / "A/identity.json"
    path.write_text(path.read_text().replace('"version": 1', '"version": 2'))
    with pytest.raises(FormatError, match="later release") as refusal:
        Identity.read(kits / "A")
    assert "PRIVATE" not in str(refusal.value)


def test_a_half_copied_edition_does_not_replace_the_good_one(kits):
    watched, good = Watched(Consortium, kits / "A"), Consortium.read(kits / "A")
    (kits / "A/consortium.json").write_text('{"version": 1, "addr')
    assert watched.latest() == good
    provision(kits, "--revoke", "B")
    assert watched.latest().sealing_key != good.sealing_key


def test_one_program_runs_on_a_kit_and_closes_it_to_others(kits):
    (kits / "A").chmod(0o755)
    with occupy(kits / "A"):
        assert stat.S_IMODE((kits / "A").stat().st_mode) == 0o700
        with pytest.raises(DeploymentError, match="already running"), occupy(kits / "A"):
            pass


def test_asking_for_the_status_leaves_nothing_in_the_kit(kits, capsys):
    before = set(kits.rglob("*"))
    assert main(["status", str(kits / "server")]) == 1
    assert "the server is not running" in capsys.readouterr().err
    assert set(kits.rglob("*")) == before
