from camdot.cli import main


def test_inspect_says_how_a_table_was_read_and_what_is_wrong(tmp_path, capsys):
    rows = "".join(
        f"{n % 24};{30 + n},5;0;{'ab'[n % 2]};{'Ill' if n else 'ill'}\n" for n in range(25)
    )
    (tmp_path / "site.csv").write_text(f"Ward 3\nid;age;chol;\x1b[2Jward;state\n{rows}")
    assert main(["inspect", str(tmp_path / "site.csv"), "--label", "state"]) == 0
    text = capsys.readouterr().out
    for expected in (
        "Rows: 25",
        "separated by semicolons",
        "the data starts in row 3",
        "numbers from 30.5 to 54.5",
        "2 categories: 'a', 'b'",
        "'Ill': 24 rows",
        "hold one value only: 'chol'",
        "more than one row: '0'",
        "'Ill', 'ill' were read as one class",
    ):
        assert expected in text
    assert "\x1b" not in text


def test_inspect_fails_without_a_traceback(tmp_path, capsys):
    assert main(["inspect", str(tmp_path / "absent.csv")]) == 1
    assert "absent.csv: there is no such file" in capsys.readouterr().err
