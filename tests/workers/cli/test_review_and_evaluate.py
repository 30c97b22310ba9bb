"""`shoal review`, `shoal evaluate`, and the file of decisions between them."""

import io
import json
import os
import pty
import subprocess
from pathlib import Path

import pytest

from tests.engine.scmr.replica import pair_scores
from tests.exports import export
from tests.rig import SHOAL
from training.entities import problems
from training.entities.worlds.products import Products

RECORDS = problems.make(10**6 + 4, 300, Products).records
ROWS = [{"id": f"r{n}", "title": one.fields[min(one.fields)]} for n, one in enumerate(RECORDS)]
TRUTH = [one.truth for one in RECORDS]
TRUE_PAIRS = [(a, b) for b in range(len(TRUTH)) for a in range(b) if TRUTH[a] == TRUTH[b]]


@pytest.fixture
def goods(tmp_path):
    return export(tmp_path, "goods", ROWS)[0]


@pytest.fixture
def review(shoal, goods, monkeypatch):
    def review(keys):
        monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(keys)))
        assert shoal("review", goods, "--decisions", "answers.jsonl").code == 0
        return [json.loads(line) for line in Path("answers.jsonl").read_text().splitlines()]

    return review


def sides(answer):
    return answer["left"]["id"], answer["right"]["id"]


def test_answers_are_kept_never_asked_again_and_applied(shoal, goods, review, write):
    first = review("y?nsnunq")
    assert [one["type"] for one in first] == [
        "must-link",
        "cannot-link",
        "cannot-link",
        "forget",
        "cannot-link",
    ]
    assert sides(first[2]) == sides(first[3]) == sides(first[4])
    answers = review("n" * 7)
    assert len(answers) == 12 and len(set(map(sides, answers))) == 10
    found = {
        id: entity for _, id, entity in shoal("resolve", goods, "--decisions", "answers.jsonl").rows
    }
    pipeline = {
        "name": "p",
        "sources": {"goods": {"topic": "t", "format": "csv", "id": "id", "to": "m"}},
    }
    write("p.yaml", pipeline | {"models": {"m": {"type": "entities"}}})
    assert (
        shoal(
            "replay", "p.yaml", f"goods={goods}", "m.decisions=answers.jsonl", "--out", "out"
        ).code
        == 0
    )
    described = shoal(
        "resolve", "--pipeline", "p.yaml", f"goods={goods}", "--decisions", "answers.jsonl"
    )
    assert {id: entity for _, id, entity in described.rows} == found
    for answer in (one for one in answers if one["type"] != "forget"):
        assert (len({found[id] for id in sides(answer)}) == 1) == (answer["type"] == "must-link")
    report = evaluated(shoal, "--result", "out/p.m.links.jsonl", "--pairs", "answers.jsonl")
    assert report["scores"]["pair_f1"] == 1


def test_decisions_for_other_files_are_an_error(shoal, goods, review):
    review("yn")
    result = shoal("resolve", f"other={goods}", "--decisions", "answers.jsonl")
    assert result.code == 2 and "NAME=FILE" in result.said


def test_review_does_not_write_into_a_file_of_another_sort(shoal, goods):
    before = Path(goods).read_bytes()
    assert shoal("review", goods, "--decisions", goods).code == 2
    assert Path(goods).read_bytes() == before


@pytest.mark.slow
def test_one_key_answers_in_a_terminal_and_values_stay_text(tmp_path):
    titles = ["Solid oak stool \x1b[2J[bold]", "Solid oak stool"]
    (tmp_path / "a.jsonl").write_text("".join(json.dumps({"t": t}) + "\n" for t in titles))
    ours, theirs = pty.openpty()
    command = [*SHOAL, "review", "a.jsonl", "--decisions", "d.jsonl"]
    with subprocess.Popen(command, cwd=tmp_path, stdin=theirs, stdout=subprocess.PIPE) as process:
        os.write(ours, b"n")
        shown = process.communicate(timeout=240)[0].decode()
    list(map(os.close, (ours, theirs)))
    assert any(
        line.count("Solid oak stool") == 2 and "[bold]" in line for line in shown.splitlines()
    )
    assert "\x1b" not in shown and "cannot-link" in (tmp_path / "d.jsonl").read_text()


def evaluated(shoal, *arguments):
    result = shoal("evaluate", *arguments, "--json")
    assert result.code == 0, result.said
    return json.loads(result.out)


def test_scores_are_those_of_resolve_at_each_threshold(shoal, goods, tmp_path):
    labelled = export(
        tmp_path, "labelled", [r | {"True Id": t} for r, t in zip(ROWS, TRUTH, strict=True)]
    )[0]
    report = evaluated(shoal, labelled, "--truth", "true_id", "--errors", 2)
    for threshold, scores in report["thresholds"].items():
        found = [entity for *_, entity in shoal("resolve", goods, "--threshold", threshold).rows]
        assert (scores["pair_precision"], scores["pair_recall"]) == pytest.approx(
            pair_scores(found, TRUTH)
        )
        ours, theirs = (
            {frozenset(n for n, x in enumerate(labels) if x == one) for one in labels}
            for labels in (found, TRUTH)
        )
        exact = len(ours & theirs)
        assert (scores["entity_precision"], scores["entity_recall"]) == (
            exact / len(ours),
            exact / len(theirs),
        )
    assert len(report["thresholds"]) == 5 and report["scores"] == report["thresholds"]["0.5"]
    for sort, are_one in (("wrong_matches", False), ("missed_matches", True)):
        for error in report[sort]:
            left, right = (TRUTH[int(id[1:])] for id in sides(error))
            assert (left == right, error["explanation"]["matched"]) == (are_one, not are_one)
    assert report["wrong_matches"] or report["missed_matches"]
    assert "match, which costs" in shoal("evaluate", labelled, "--truth", "True Id").out


@pytest.mark.parametrize(
    ("option", "text"),
    [
        ("--truth", "id,group\n" + "".join(f"r{n},g{t}\n" for n, t in enumerate(TRUTH))),
        (
            "--truth",
            "Key\n\nSource;ID;Cluster\n"
            + "".join(f"GOODS;r{n};{t}\n" for n, t in enumerate(TRUTH)),
        ),
        ("--pairs", "one,other\n" + "".join(f"r{a},goods/r{b}\n" for a, b in TRUE_PAIRS)),
    ],
    ids=["groups", "groups as saved", "pairs"],
)
def test_a_truth_file_gives_the_same_scores_for_a_saved_result(shoal, goods, write, option, text):
    resolved = shoal("resolve", goods)
    scores = evaluated(
        shoal, "--result", write("found.csv", resolved.out), option, write("t.csv", text)
    )["scores"]
    expected = pair_scores([entity for *_, entity in resolved.rows], TRUTH)
    assert (scores["pair_precision"], scores["pair_recall"]) == pytest.approx(expected)


def test_only_labelled_pairs_count(shoal, write):
    write("found.csv", "source,id,entity\n" + "".join(f"a,{n},e{n // 2}\n" for n in range(8)))
    write("t.csv", "left_id,right_id,label\n0,1,yes\n2,3,-1\n4,6,YES\n4,5,1\n0,7,no\n1,7,0\n")
    scores = evaluated(shoal, "--result", "found.csv", "--pairs", "t.csv")["scores"]
    assert list(scores.values()) == pytest.approx([2 / 3, 2 / 3, 2 / 3, 2 / 3, 1 / 2])


def test_ids_that_were_printed_as_text_are_read_back(shoal, write):
    write("found.csv", "source,id,entity\na,'+44,e1\na,'@ann,e1\na,3,e2\n")
    write("t.csv", "id,group\n+44,x\n@ann,x\n3,x\n")
    scores = evaluated(shoal, "--result", "found.csv", "--truth", "t.csv")["scores"]
    assert list(scores.values())[:2] == pytest.approx([1, 1 / 3])


@pytest.mark.parametrize(
    ("option", "text", "named"),
    [
        ("--truth", "id,group\nx1,1\nx2,1\n", "match no record"),
        ("--truth", "key,a,b\nr1,x,y\nr2,z,z\n", "needs the columns"),
        ("--pairs", "a,b,label\nr1,r2,maybe\n", "yes or no"),
        ("--pairs", "a,b,label\nr1,r2,\nr1,r3,\n", "no row has a label"),
        ("--truth", "id,group\nr1,1\nr2,1\nr1,2\n", "two groups"),
        ("--truth", None, "no file"),
    ],
)
def test_a_truth_that_cannot_be_used_is_an_error(shoal, goods, write, option, text, named):
    result = shoal("evaluate", goods, option, write("t.csv", text) if text else "nothing")
    assert result.code == 2 and named in result.said
