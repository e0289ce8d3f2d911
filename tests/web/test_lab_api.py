import base64
import io

import numpy as np
import pytest
from PIL import Image

from sparseface.recognition.gallery import Gallery

STROKE = {"on": "probe", "radius": 0.1, "points": [[0.2, 0.4], [0.8, 0.4]]}


def pixels(url):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))))


def solve(api, **setup):
    experiment = {"rendered": True, "setup": {"people": ["W-001", "M-001"], **setup}}
    return api.post("/lab", params={"method": ["l1", "jobs"]}, json=experiment).json()


def test_a_shared_scarf_fools_l1_and_not_jobs(api):
    assert api.get("/lab/people").json() == {"gallery": [], "rendered": ["M-001", "W-001", "M-002", "W-002"]}
    l1, jobs = solve(api, scarf=True)["solutions"]
    assert l1["adversary"] > 0.3 and jobs["share"] > 0.9


def test_strokes_and_turns_change_only_what_they_should(api):
    plain, painted, turned = solve(api), solve(api, strokes=[STROKE], paint="white"), solve(api, case="b", turn=5)
    rows, columns = np.nonzero(pixels(painted["probe"]) != pixels(plain["probe"]))
    assert (rows.mean() / 110, columns.mean() / 80) == pytest.approx((0.4, 0.5), abs=0.02)
    assert painted["dictionary"] == plain["dictionary"]
    assert turned["dictionary"][turned["own"] :] == plain["dictionary"][-1:] and turned["probe"] == plain["probe"]
    assert not set(turned["dictionary"][:-1]) & set(plain["dictionary"])


@pytest.mark.parametrize("setting", [{"lam": 0.5}, {"patch": 3}, {"views": 5}, {"normalize": True}])
def test_each_setting_reaches_the_solvers(api, setting):
    assert solve(api, **setting)["solutions"][1]["coef"] != solve(api)["solutions"][1]["coef"]


def test_the_code_makes_the_same_case_again(api, enrolled, gallery, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Gallery(gallery).rename("Ada", name := "O'Neil \"\\ #")
    experiment = {"setup": {"people": [name, "Bob"], "strokes": [STROKE], "turn": 2, "lam": 0.01, "views": 20}}
    solved, names = api.post("/lab", json=experiment).json(), {}
    exec(solved["code"], names)
    assert len(solved["solutions"]) == 6
    assert [each["coef"] for each in solved["solutions"]] == [each.coef.tolist() for each in names["found"]]
    assert api.post("/lab/figure?format=pdf", json=experiment).content == (tmp_path / "case-a.pdf").read_bytes()


def test_bad_setups_are_refused_in_words(api):
    for setup in (
        {"people": ["M-001", "M-001"]}, {"people": ["M-001", "Nobody"]}, {"lam": 1}, {"lam": 0}, {"views": 10**7},
        {"views": 0}, {"patch": 0}, {"patch": 500}, {"case": "c"}, {"strokes": [STROKE | {"radius": 1e9}]},
        {"strokes": [STROKE | {"points": []}]}, {"turn": "inf"},
    ):  # fmt: skip
        answer = api.post("/lab", json={"rendered": True, "setup": {"people": ["W-001", "M-001"], **setup}})
        assert answer.status_code in (400, 422) and len(answer.json()["detail"].split()) > 3, setup
