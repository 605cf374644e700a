"""Per-row integers and page tables as people type, print and save them."""

import io
from pathlib import Path

import numpy as np
import pytest

RAMPS = np.tile(np.arange(5000, dtype=np.float32), (4, 1))
LENGTHS = [4096, 7, 0, 1024]
WINNERS = [[4095], [6], [-1], [1023]]


def by_savetxt(array, **options):
    file = io.StringIO()
    np.savetxt(file, array, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        "4096\n7\n0\n1024\n",
        "4096\r7\r0\r1024",
        "\ufeff4096\r\n\r\n7\r\n0\r\n1024\r\n\r\n",
        "4096\r\n7\r\n0\r\n1024\r\n".encode("utf-16"),
        "4096 7  0 1024",
        "4096, 7, 0, 1024,\n",
        "4096;7,0;0;1024\n",
        "4096\t7\t0\t1024\n",
        "4096 7 0\n1024\n",
        "4096,7\n0,1024\n",
        "# from the log\n4K\n+7\n-3\n1k\n",
        "4.096E+03\n7E+00\n0E+00\n1.024E+03\n",
        "4096.0\n7.0\n0.0\n1024.0\n",
        '"4096",,\n,,\n"7",,\n" 0",,\n1024\xa0,,\n',
        ",4096\n,7\n,0\n,1024\n",
        "Batch 3 of Monday\n\ntokens\n4096\n7\n0\n1024\n",
        "a,b,c,d\n4096,7,0,1024\n",
        'id;Length;note\n1;4096;"a;b"\n2;7,0;\n3;0;x\n4;1024;y\n',
        ",tokens\n0,4096\n1,7\n2,0\n3,1024\n",
        ",0\n0,4096\n1,7\n2,0\n3,1024\n",
        "[\n  4096,\n  7,\n  0,\n  1024\n]",
        str(LENGTHS),
        str(np.array(LENGTHS)),
        by_savetxt(LENGTHS),
        by_savetxt([LENGTHS], delimiter=",", header="lengths"),
    ],
)
def test_lengths_however_they_are_saved(cli, text):
    data = text if isinstance(text, bytes) else text.encode()
    Path("lengths.csv").write_bytes(data)
    assert cli.select(RAMPS, 1, "--lengths", "lengths.csv").tolist() == WINNERS
    assert cli.select(RAMPS, 1, "--lengths", "-", stdin=data).tolist() == WINNERS


def test_one_file_holds_a_column_for_each_option(emulated_cli):
    Path("rows.csv").write_text("Offsets,starts,seq_lens\n10,0,5\n20,1,9\n30,2,\n40,3,\n")
    given = {"--offsets": [10, 20, 30, 40], "--starts": [0, 1, 2, 3], "--seq-lens": [5, 9]}
    typed = [word for option in given for word in (option, "rows.csv")]
    saved = [word for option in given for word in (option, np.array(given[option]))]
    out = emulated_cli.select(RAMPS, 2, "--next-n", 2, *typed)
    assert np.array_equal(out, emulated_cli.select(RAMPS, 2, "--next-n", 2, *saved))


def test_a_page_table_has_a_row_a_line(emulated_cli):
    table = np.array([[5, 2], [0, 9], [7, 7], [1, 3]])
    indexed = "0,5,2\n1,0,9\n2,7,7\n3,1,3\n"
    for text in (
        by_savetxt(table),
        by_savetxt(table, fmt="%d", delimiter=";", header="pages"),
        ",first,second\n" + indexed,
        (",0,1\n" + indexed).replace("\n", "\r\n"),
        ",first,second\n,5,2\n,0,9\n,7,7\n,1,3\n",
    ):
        Path("table.txt").write_text(text)
        out = emulated_cli.select(RAMPS[:, :8], 1, "--page-table", "table.txt", "--page-size", 4)
        assert out.ravel().tolist() == [11, 39, 31, 15]


def test_numbers_beyond_int32_are_clamped_or_refused_as_in_a_npy_file(emulated_cli):
    Path("huge.txt").write_text(f"1 {1 << 32} {10**30}M -{10**30}")
    out = emulated_cli.select(RAMPS, 1, "--lengths", "huge.txt")
    assert out.ravel().tolist() == [0, 4999, 4999, -1]
    assert "entry 1 does not fit" in emulated_cli.refuses(RAMPS, "-k1", "--offsets", "huge.txt")


@pytest.mark.parametrize(
    ("option", "text", "cause"),
    [
        ("--lengths", "", "(0,) does not match"),
        ("--lengths", "1\n2\n3\n", "one entry for each of 4 rows"),
        ("--lengths", "0\n1\n2\n3\n4\n", "if its first 0 is a header"),
        ("--lengths", "1\n2\n3.5\n4\n", "line 3: a cell is '3.5', not a whole number"),
        ("--lengths", "NaN\n2\n3\n4\n", "line 1 has no number, and was taken for a header"),
        ("--page-table", "1,2\n#N/A,4\n", "line 2: a cell is '#N/A'"),
        ("--lengths", "1O\n2\n3\n4\n", "line 1: a cell is '1O'"),
        ("--lengths", "1\nNA\n3\n4\n5\n", "line 2: a cell is 'NA'"),
        ("--lengths", "1\n4.19E+06\n3\n4\n", "'4.19E+06'"),
        ("--lengths", "1\n2.000\n3\n4\n", "thousands"),
        ("--lengths", "1,024\n4,096\n", "thousands"),
        ("--lengths", "1 024\n4 096\n", "thousands"),
        ("--lengths", "1,2,,3,4\n", "is empty"),
        ("--lengths", "id,size\n1,5\n2,6\n", "calls none of them 'lengths'"),
        ("--lengths", "id,lengths\n1,5\n2,1,500\n", "line 3: it has more cells"),
        ("--lengths", "PK\x03\x04", ".npz"),
        ("--page-table", "1 2\n3 4\n5\n6 7\n", "line 3: it has 1 integers, but"),
        ("--page-table", "[[1, 2], [3, 4]]\n", "'[[1'"),
        ("--page-table", "l,2\n3,4\n5,6\n7,8\n9,9\n", "line 1: a cell is 'l'"),
        ("--page-table", ",pages\n1,2,3\n", "line 2: it has 2 integers after its index"),
        ("--lengths", ",0,1\n0,5,6\n1,7,8\n", "calls none of them 'lengths'"),
        ("--page-table", "1 2 3 4\n", "(1, 4) does not match"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(emulated_cli, option, text, cause):
    Path("typed.txt").write_text(text)
    pages = ("--page-size", "4K") if option == "--page-table" else ()
    message = emulated_cli.refuses(RAMPS, "-k1", option, "typed.txt", *pages)
    assert "typed.txt: " in message and cause in message
