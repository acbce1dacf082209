"""Tiers that look at text, daily counts, and gates that are named by a pattern."""

import re
import shlex
import shutil
import subprocess
import tomllib
from datetime import date
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import SecretStr

from office import ANA, BEN, CY, DAY, HOUR, Office
from sayso.options import draft
from sayso_core.policy.explanation import flags, forecast
from sayso_core.policy.gates import Gates
from sayso_core.policy.words import Mentions, surely

EXAMPLE = (Path(__file__).parents[2] / "examples/coding_agent.toml").read_text()
READS = '{ when = { command = ["git status", "kubectl get **"] }, decide = "approve" }'
DESTROY = '{ when = { command = ["terraform destroy **", "rm -rf **"] }, decide = "refuse" }'
ASK, APPROVE = '{ decide = "ask" }', '{ decide = "approve" }'


def tiers(*each):
    return f"tiers = [{', '.join(each)}]"


def rules(text):
    return Gates.model_validate(tomllib.loads(text))


def test_the_first_tier_that_fits_decides_and_is_named_in_the_terms():
    office = Office(tiers(READS, DESTROY, ASK))
    for command in ("git status", "kubectl get", "kubectl get pods -o=wide app=a,b HEAD~1 main..dev ./..."):
        asked = office.ask({"command": command, "description": "Look; then $think"})
        assert (asked.fate, asked.request.terms.tier) == ("approved", 0)
    assert "command like “git status” or “kubectl get **”" in asked.decision.reason
    assert "does not allow this command" in office.ask({"command": "terraform destroy"}).decision.reason
    assert office.ask({"command": "make"}).request.terms.tier == 2


def test_anything_but_plain_words_falls_through_to_a_person():
    office = Office(tiers(READS, ASK))
    tails = [
        "; rm -rf data",
        "&b",
        "|b",
        "\nb",
        "\rb",
        ">b",
        " <b",
        " $(b)",
        " `b`",
        " $B",
        " *",
        " ?",
        " [a]",
    ]
    tails += [" {a,b}", " ~", " a=~", " a:~", " =b", " @b", " %B%", " !!", " #", " 'a'", ' "a"', " \\", "\tb"]
    tails += [" ..", " ../a", " a/../b", " -f../a", " --in=..", "\0", "\xa0b", "；b", " a" * 1000]
    commands = [f"kubectl get pods{tail}" for tail in tails]
    commands += ["kubectl getx", "A=b kubectl get", "Kubectl get", "git status -s", "git status\n", ""]
    commands += ["kubectl get --token=abcDEF123456abcDEF", SecretStr("git status"), {"git status": 1}]
    commands += [None, [], ["git status", "make"], ["kubectl", "get"]]
    for payload in [None, {}, *({"command": command} for command in commands)]:
        assert office.fate(payload) == [ANA], payload
    assert office.fate({"command": ["git status", "kubectl get pods"]}) == "approved"
    for payload in ("git status", {"command": "git status", "Command": "make"}):
        assert office.fate(payload) == "refused"


@pytest.mark.parametrize(
    ("pattern", "fitting", "others"),
    [
        ("cat src/**", ["cat src/a/b.py"], ["cat src/a /etc/passwd", "cat src/../a", "cat src/a/.."]),
        ("src/**/*.py", ["src/a.py", "src/a/b/c.py"], ["src/a.pyc", "src/../a.py", "srca.py"]),
        ("git log*", ["git log", "git logs/a"], ["git log&reboot", "git log'", "git log?", "git log -p"]),
        ("a ** z", ["a z", "a b c z"], ["az", "a bz", "a ; z"]),
        ("*@acme.com", ["X@Acme.com"], ["a@evil.example,b@acme.com", "a b@acme.com"]),
    ],
)
def test_a_star_stays_within_its_word(pattern, fitting, others):
    assert [text for text in fitting + others if surely(text, pattern)] == fitting


def test_in_an_allowlist_two_stars_take_one_plain_word():
    office = Office('allow.command = ["kubectl get **"]')
    assert office.fate({"command": "kubectl get pods"}) == [ANA]
    for command in ("kubectl get pods -A", "kubectl get pods&b", "kubectl get --token=abcDEF123456abcDEF"):
        assert office.fate({"command": command}) == "refused"


RECORDER = """#!/bin/sh
printf '%s\\0' "$@" >> "$RECORD"; printf '\\1' >> "$RECORD"
"""
SYNTAX = [*map(chr, range(1, 128)), "$(rec)", "`rec`", "$HOME", "{a,b}", "[a]", "'a'", '"a"', "\x85", "é"]


@pytest.mark.parametrize("shell", [name for name in ("sh", "bash", "zsh") if shutil.which(name)])
def test_a_real_shell_reads_whatever_matches_as_the_arguments_of_one_command(shell, tmp_path):
    """The shell runs in an empty folder, and can find no program but one that records its arguments."""
    for folder in ("bin", "work"):
        (tmp_path / folder).mkdir()
    (tmp_path / "bin/rec").write_text(RECORDER)
    (tmp_path / "bin/rec").chmod(0o755)
    (tmp_path / "work/a").touch()
    lines = {
        f"rec {before}{part}{after}"
        for part in SYNTAX
        for before in ("", "a", "a=", "a:")
        for after in ("", "a")
    }

    @settings(max_examples=200)
    @given(st.lists(st.sampled_from(SYNTAX) | st.sampled_from("a =:~,@.-+"), max_size=8))
    def gather(parts):
        lines.add("rec " + "".join(parts))

    gather()
    passing = sorted(line for line in lines if any(surely(line, p) for p in ("rec **", "rec *", "rec a**")))
    assert 300 < len(passing) < len(lines) - 200
    record = tmp_path / "record"
    ran = subprocess.run(
        [shutil.which(shell), "-c", "\n".join(f"{line}\nprintf '\\2' >> \"$RECORD\"" for line in passing)],
        cwd=tmp_path / "work",
        env={"PATH": str(tmp_path / "bin"), "HOME": str(tmp_path / "work"), "RECORD": str(record)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    assert (ran.stdout, ran.stderr, [file.name for file in (tmp_path / "work").iterdir()]) == (
        b"",
        b"",
        ["a"],
    )
    calls = record.read_text().split("\2")[:-1]
    assert calls == ["\0".join(filter(None, line.split(" ")[1:])) + "\0\1" for line in passing]


def test_a_refusing_tier_takes_whatever_may_be_meant():
    office = Office(tiers(DESTROY, APPROVE))
    commands = ["cd a&&terraform destroy", "terraform  destroy;a", "sudo /bin/terraform -chdir=a destroy"]
    commands += [
        "terra\\form 'des'troy",
        "terraform des\\\ntroy",
        "TERRAFORM\tdestroy",
        "a $(terraform destroy)",
    ]
    commands += ["terraform${IFS}destroy", "terraform destroy -var token=abcDEF123456abcDEF", "rm a -fvr"]
    commands += ["rm -r -f a", "a " * 5000 + "rm -rf a", ["terraform", "destroy"], {"a": ["rm -rf a"]}]
    for command in [*commands, SecretStr("a")]:
        assert office.fate({"command": command}) == "refused", command
    for command in ("terraform plan", "terraform show destroyed", "confirm -rf", "rm -r a", None):
        assert office.fate({"command": command}) == "approved", command
    for command in ("terraform $A", "terraform des{t,}roy", "/bin/r? -rf a", "a --token=abcDEF123456abcDEF"):
        asked = office.ask({"command": command})
        assert asked.fate == [ANA] and "cannot tell what this command stands for" in asked.card()


def test_a_refusing_tier_follows_a_path_to_where_it_leads():
    office = Office(tiers('{ when = { path = ["/etc/**", "**/.env", ""] }, decide = "refuse" }', APPROVE))
    for path in ("/etc", "/etc/a b", "/tmp/../etc/a", "//etc/./a", "../../etc/a", ".env", "a b/.ENV", None):
        assert office.fate({"path": path}) == "refused", path
    for path in ("/etcetera", "src/etc/a", ".envrc"):
        assert office.fate({"path": path}) == "approved", path


def test_what_may_be_meant_for_a_stricter_reviewer_goes_to_them():
    strict = f'{{ when = {{ command = ["git push **"] }}, reviewers = ["{BEN}"] }}'
    for last in (APPROVE, ASK):
        assert Office(tiers(strict, last)).fate({"command": "true; git push"}) == [BEN]
    office = Office(tiers(strict, f'{{ reviewers = ["{CY}"] }}'))
    assert office.fate({"command": "git push"}) == [BEN]
    assert office.fate({"command": "git push; rm -rf a"}) == [CY]


@settings(max_examples=300)
@given(st.lists(st.text("a-/", max_size=2), min_size=2, max_size=4), st.text("a-/ ", min_size=1, max_size=9))
def test_words_match_what_trying_every_split_would(texts, text):
    texts = [f"a{part}a" for part in texts]
    expected = re.fullmatch("[-a/]*".join(texts), text := f"a{text}a")
    assert surely(text, "**".join(texts)) == bool(expected)


def test_near_misses_of_great_length_are_matched():
    """Trying every split of these would take hours."""
    assert not any(surely("a " * 999, "** a ** a ** b") for _ in range(10))
    assert not Mentions("a/" * 20_000).include("a*a*a*b") and not Mentions("a " * 20_000).include("a ** b")


def test_text_and_an_amount_must_both_fit_and_only_then_is_the_amount_needed():
    small = '{ when = {currency=["EUR"], live=["false"]}, field = "amount", below = 50, decide = "approve" }'
    office = Office(tiers(small, ASK))
    assert office.fate({"currency": "EUR", "live": False, "amount": 49}) == "approved"
    assert office.fate({"currency": "EUR", "live": False, "amount": 50}) == [ANA]
    assert office.fate({"currency": "EUR", "amount": 1}) == office.fate({"currency": "GBP"}) == [ANA]
    assert office.fate({"currency": "EUR", "live": False}) == "refused"


def test_past_the_daily_count_a_person_is_asked_until_the_day_has_rolled():
    office = Office("daily_count = 2", tiers(READS, f'{{ reviewers = ["{BEN}"] }}'))
    asked = [office.ask({"command": f"kubectl get {n}"}) for n in range(3)]
    assert [each.fate for each in asked] == ["approved", "approved", [BEN]]
    assert "daily count of 2" in asked[2].card(BEN) and asked[2].request.terms.tier == 1
    office.wait(DAY + HOUR)
    assert office.fate({"command": "git status"}) == "approved"


def test_going_ahead_unreviewed_counts_too():
    office = Office("daily_count = 1", 'on_timeout = "proceed"', 'expires_in = "1h"')
    asked = [office.ask({"n": n}) for n in range(2)]
    office.wait(HOUR)
    assert sorted(each.fate for each in asked) == ["approved", "expired"]


def test_names_under_a_pattern_share_its_limits_and_stay_different_actions():
    office = Office(
        f'[gates."shop_delete*"]\nreviewers = ["{BEN}"]',
        f'[gates."shop_*"]\ndaily_count = 2\n{tiers(APPROVE)}',
        f'[gates.shop_pay]\nreviewers = ["{CY}"]',
        '[agents.support]\ngates = ["shop_*"]',
    )
    assert office.fate(gate="shop_pay") == [CY] and office.fate(gate="shop_delete all\n!") == [BEN]
    assert office.fate(gate="g") == office.fate(gate="bank_pay", agent="other") == "refused"
    office.ask({"id": 1}, gate="shop_a", reviewers=[ANA]).decline()
    fates = [office.fate({"id": 1}, gate=f"shop_{name}") for name in "abcd"]
    assert fates == [[ANA], "approved", "approved", [ANA]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (tiers('{ when = { command = "ls" } }'), "give a list of patterns"),
        (tiers("{ when = { command = [] } }"), "at least 1"),
        (tiers('{ when = { a.b = ["x"] } }'), "dotted field in quotes"),
        (tiers('{ when = { a = ["***"] } }'), "means nothing"),
        (tiers(ASK, READS), "never reached"),
        (tiers(READS, '{ when = { command = ["git status"], cwd = ["a"] } }'), "never reached"),
        ("daily_total = 5\n" + tiers(READS), "use daily_count"),
        (
            'daily_total = 5\non_timeout = "proceed"\ntiers = [{ when.a = ["b"], field = "n" }, {}]',
            "counts towards",
        ),
        ('[gates."*"]\n[gates."a*"]', "put it before"),
        ('[agents.a]\ngates = ["x*"]', "there is no"),
    ],
)
def test_a_mistake_in_the_file_names_its_fix(text, message):
    with pytest.raises(ValueError, match=message):
        rules(f"[gates.g]\n{text}")


def test_check_warns_of_tiers_that_pass_more_than_they_seem_to():
    wide = '{ when.command = ["git **", "** --help", "ls **"], decide = "approve" }'
    push = '{ when.command = ["git push **"], decide = "refuse" }'
    said = "\n".join(flags(rules(f"[gates.g]\n{tiers(wide, push, APPROVE)}").gate("g"), date.min))
    for words in (
        "options of git **",
        "be any command",
        "approves git push **",
        "patterns miss",
        "daily_count",
    ):
        assert words in said
    assert "ls **" not in said


def said_of(command, gate="Bash", **more):
    ask = draft("Run", {"command": command} | more, {"gate": gate}, ANA).message.ask
    return list(forecast(rules(EXAMPLE), "coder", ask))


def test_the_example_passes_reads_and_nothing_that_writes_or_runs():
    for command in ("ls", "ls -la src", "grep -rn TODO src", "git status", "git diff -- a.py"):
        assert said_of(command, description="Look")[0].startswith("approved")
    assert "No rule checks description." in said_of("ls", description="Look")
    others = ["git diff --output=a", "git log --oneline --output=a", "git status --help", "git branch -D a"]
    others += ["git -c core.pager=a log", "find . -delete", "rg --pre a b", "sort -o a", "uniq a b", "lsof"]
    others += ["sed -i s/a/b/ a", "cat a > b", "cat a | sh", "ls; rm -rf data", "PATH=. ls", "pytest"]
    for command in others:
        assert said_of(command)[0].startswith("asks"), command
    assert said_of("ls", dangerouslyDisableSandbox=True)[0].startswith("asks")
    assert said_of("cd infra && terraform destroy")[0].startswith("refused")
    assert said_of("ls", gate="Write")[0] == 'The rules are those of [gates."*"].'
    assert not list(flags(rules(EXAMPLE).gate("Bash"), date.min))


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_the_examples_commands_write_nothing_when_given_options_that_would(tmp_path):
    def run(line):
        env = {"PATH": "/usr/bin:/bin:/usr/local/bin", "HOME": str(tmp_path), "GIT_CONFIG_NOSYSTEM": "1"}
        subprocess.run(shlex.split(line), cwd=tmp_path, env=env, input=b"", capture_output=True)
        return {file.name: file.read_text() for file in tmp_path.iterdir() if file.is_file()}

    (tmp_path / "a").write_text("a")
    for line in ("git init", "git add a", "git -c user.name=A -c user.email=a@example.com commit -m A"):
        run(line)
    for pattern in rules(EXAMPLE).gate("Bash").tiers[0].when["command"]:
        for words in ("--output=b a", "-o b a", "a b") if "**" in pattern else ("",):
            assert run(pattern.replace("**", words)) == {"a": "a"}, pattern
    assert "b" in run("git diff --output=b a")
