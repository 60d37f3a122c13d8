import pytest

from tests.support.in_process import choices, command_line
from veilmark_steward.audit import attacks
from veilmark_steward.audit.text import print_audit

SLOW = ("employer_effects", "histories", "employer_moves")  # which a quick audit leaves out


@pytest.fixture
def veilmark(capsys, monkeypatch):
    return command_line(capsys, monkeypatch)


def test_every_exact_mechanism_passes_and_every_control_is_caught(veilmark, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VEILMARK_STORE", str(tmp_path / "default"))
    monkeypatch.setenv("VEILMARK_BROKER", "not a broker")
    result = veilmark("audit", "--quick", "--json", "--store", tmp_path / "given").json
    cases, controls = result["cases"], result["controls"]

    assert result["status"] == "passed"
    assert {case["mechanism"] for case in cases} == choices("audit", "--mechanism") - {"sampled", *SLOW}
    assert all(case["verdict"] == "passed" and case["epsilon_lower_bound"] <= 1 for case in cases)
    assert max(case["epsilon_lower_bound"] for case in cases) > 0.4
    assert {each["fault"] or each["mechanism"] for each in controls} == {*choices("audit", "--fault"), "sampled"}
    assert all(each["verdict"] == "caught" and each["epsilon_lower_bound"] >= 1 for each in controls)
    assert not list(tmp_path.iterdir())

    print_audit(result)
    text = " ".join(capsys.readouterr().out.split())
    assert "5 × 52,452.4 − 4 × 47,707.5 = 71,432." in text
    assert "20 requests for one period gave the same answer" in text
    assert f"{len(controls)} of {len(controls)} controls were caught" in text


def test_a_planted_fault_fails_the_command(veilmark):
    out = veilmark("audit", "--mechanism", "count", "--fault", "weights-per-region", code=1).out
    assert "FAILED: the bound is above the claim in 1 of 1 cases" in out


def test_the_sampled_method_fails_the_command(veilmark):
    result = veilmark("audit", "--mechanism", "sampled", "--json", code=1).json
    assert result["status"] == "failed"
    assert [case["verdict"] for case in result["cases"]] == ["failed"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--quick", "--thorough"], "not both"),
        (["--mechanism", "sampled", "--fault", "no-weighting"], "plant it in one of joint"),
        (["--mechanism", "mode"], "joint"),
    ],
)
def test_bad_options_are_refused_with_the_cause(veilmark, options, cause):
    assert cause in veilmark("audit", *options, code=2).err


def test_without_a_budget_both_attacks_find_the_volume():
    assert attacks.differencing().estimate == pytest.approx(71_432)
    # A pair's estimate has a deviation of 400,000, so this is 6.5 deviations of the mean of 100,000.
    assert attacks.averaging()[100_000] == pytest.approx(71_432, abs=8200)


def test_veilmark_repeats_its_answer_and_stops_at_its_budget():
    defence = attacks.against_veilmark()
    assert (defence.distinct_answers, defence.spent_on_repeats) == (1, 1)
    assert (len(defence.estimates), defence.spent) == (5, 5)
    assert "over budget" in defence.refusal
