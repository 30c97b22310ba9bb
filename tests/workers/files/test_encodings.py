"""Text that is not in UTF-8, and text that is."""

import gzip

import pytest

from shoal.schemas.errors import UsageError
from tests.exports import export
from tests.workers.samples import read

ROWS = [{"name": "Jürgen Müller", "paid": "£512"}, {"name": "Zoë Lee", "paid": "€7"}]
ASCII_ROWS = b"name,town\n" + (b"Ann Lee," + b"x" * 200 + b"\n") * 4000  # several blocks


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("format", ["CSV", "JSON Lines", "JSON envelope", "text", "form"])
def test_any_text_format_in_another_encoding(tmp_path, format, encoding):
    path, _ = export(tmp_path, "a", ROWS, format)
    path.write_bytes(path.read_text("utf-8").replace("\\u00fc", "ü").encode(encoding))
    assert read(path) == ROWS


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_xml_is_read_as_it_declares(write, encoding):
    text = f'<?xml version="1.0" encoding="{encoding}"?>\n<a>\n<r b="é"/>\n<r b="£"/>\n</a>'
    assert read(write("a", text.encode(encoding))) == [{"b": "é"}, {"b": "£"}]


@pytest.mark.parametrize(
    ("encoding", "name", "town"),
    [
        ("cp1252", "José Muñoz", "Logroño"),
        ("cp1252", "Tea", "£1"),
        ("cp1252", "Price (£)", "5 °C"),
        ("cp1252", "Hélène", "Genève"),
        ("cp1251", "Иван Петров", "Москва"),
        ("cp1253", "Γιώργος Παπαδόπουλος", "Αθήνα"),
        ("cp932", "山田太郎", "東京都"),
        ("gb18030", "王小明", "北京市"),
    ],
)
def test_a_code_page_is_found_however_late_it_shows(write, caplog, encoding, name, town):
    path = write("a.csv.gz", gzip.compress(ASCII_ROWS + f"{name},{town}\n".encode(encoding)))
    assert read(path)[-1] == {"name": name, "town": town}
    assert f"is read as {encoding}" in caplog.text


@pytest.mark.parametrize("encoding", ["cp1250", "cp850", "mac-roman", "utf-16", "iso2022_jp_2"])
def test_a_named_encoding_is_no_guess(write, caplog, encoding):
    path = write("a.csv", "id,name\n1,Müller\n".encode(encoding))
    assert read(path, encoding=encoding) == [{"id": "1", "name": "Müller"}]
    assert "is read as" not in caplog.text


@pytest.mark.parametrize("name", ["é", "Ã©", "女", "é\0", "+AGE-"])
def test_utf8_is_never_read_as_anything_else(write, name):
    assert read(write("a.csv", f"id,name\n1,{name}\n")) == [{"id": "1", "name": name}]


def test_a_character_may_straddle_blocks(write):
    for padding in ("", "x"):
        rows = read(write("a.csv", f"a{padding}\n" + ("é" * 999 + "x\n") * 400))
        assert {cell for row in rows for cell in row.values()} == {"é" * 999 + "x"}


@pytest.mark.parametrize(("first", "last"), [("utf-8", "cp1252"), ("cp1252", "utf-8")])
def test_joined_files_in_two_encodings_are_refused(write, first, last):
    row = "Müller,Köln\n"
    content = b"a,b\n" + row.encode(first) + ASCII_ROWS + row.encode(last)
    with pytest.raises(UsageError, match=r"(?i)save it.* as UTF-8"):
        read(write("a.csv", content))


def test_a_bad_byte_spoils_only_its_line(write):
    rows = read(write("a.jsonl", '{"a":"Müller"}\n'.encode() + b'{"a":"\xff"}\n'))
    assert rows[0] == {"a": "Müller"}
    assert "bad Unicode" in rows[1]
