import pytest
from PIL import Image

from sparseface.datasets import load, load_split, read_pairs
from sparseface.errors import SparsefaceError

SPLIT = "file,name,role\nAnn Lee/a_0001.png,José,gallery\nAnn Lee/a_0002.png,José,probe\nBob/b_0001.png,,stranger\n"
PAIRS = "Ann Lee 1 2\nAnn Lee 2 Bob 1\n"


@pytest.fixture
def write(tmp_path):
    for level, file in enumerate(["Ann Lee/a_0001.png", "Ann Lee/a_0002.png", "Bob/b_0001.png", "Cy/b_0001.png"]):
        (tmp_path / "data" / file).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (20, 20), level).save(tmp_path / "data" / file)

    def written(text):
        (tmp_path / "list").write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / "data", tmp_path / "list"

    return written


@pytest.mark.parametrize(
    "text",
    [
        SPLIT,
        SPLIT.replace("role", "role,note").replace("José,probe", 'José\xa0,probe,"two\nlines"'),
        "\ufeffMy split\r\n\r\n" + SPLIT.replace(",", ";").replace("\n", "\r\n").replace("/", "\\") + ";;\r\n",
        SPLIT.replace(",", "\t").replace("gallery", "Train").replace("file", "File").replace("é", "e\u0301"),
        SPLIT.replace(",", " , ").replace("Ann Lee/", "").replace("Bob", "./data/Bob"),
    ],
)
def test_a_split_as_people_save_it(text, write):
    faces = load_split(*write(text))
    assert [image[0, 0] for image in faces.images] == [0, 1, 2] and faces.people[0] == "José"
    assert faces.facts["role"].tolist() == ["gallery", "probes", "strangers"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SPLIT + "Ann Lee/a_0001.png,José,probe", "line 5.*already on line 2"),
        (SPLIT + "b_0001.png,José,probe", "line 5.*fits 2 files"),
        (SPLIT + "x.png,José,probe", "line 5.*is not in"),
        (SPLIT + "Cy/b_0001.png,Jose,probe", "line 5.*in no gallery row"),
        (SPLIT + "Cy/b_0001.png,José,stranger", "line 5.*but in the gallery"),
        (SPLIT + "Cy/b_0001.png,Cy", "line 5.*role must be"),
        (SPLIT.encode("cp1252"), "not UTF-8"),
        ("", "header"),
    ],
)
def test_a_faulty_split_names_its_fault(text, message, write):
    with pytest.raises(SparsefaceError, match=message):
        load_split(*write(text))


@pytest.mark.parametrize(
    "text", [PAIRS, "1\t1\r\nAnn Lee\t1\t2\r\n\r\nAnn Lee\t0002\tBob\t1", "Ann Lee,1,2,\nAnn Lee,2,Bob,1"]
)
def test_pairs_in_lfws_form(text, write):
    data, path = write(text)
    pairs = read_pairs(path, load(data))
    assert [[image[0, 0] for image in side.images] for side in pairs] == [[0, 1], [1, 2]]
    assert pairs.same.tolist() == [True, False]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PAIRS + "Bob 1 7", "line 3.*no photo"),
        (PAIRS + "Bob", "line 3.*expected"),
        ("Ann Lee 1 2", "both"),
        ("", "both"),
    ],
)
def test_faulty_pairs_name_their_fault(text, message, write):
    data, path = write(text)
    with pytest.raises(SparsefaceError, match=message):
        read_pairs(path, load(data))
