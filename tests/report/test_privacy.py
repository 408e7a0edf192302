"""What leaves the reporter's machine, and what stays."""

import gzip
import json
import os
from pathlib import Path

import pytest

from repro_kit.core.spec import Spec
from repro_kit.redact.scrubber import Scrubber
from repro_kit.report.contents import MAX_FILE_BYTES
from repro_kit.report.formats import report_to_dict
from repro_kit.report.sections import left_out_lines
from tests.report.made_up import exported, result_of, script

TOKEN = "ghp_" + "x7Q" * 12


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    home = tmp_path / "jsmith42"
    (home / "project").mkdir(parents=True)
    monkeypatch.chdir(home / "project")
    for name, value in {"HOME": home, "USER": "jsmith42", "HOSTNAME": "gpubox7.corp.example"}.items():
        monkeypatch.setenv(name, str(value))
    return home


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ('File "/home/someone.else/a.py", line 3', 'File "~/a.py", line 3'),
        ("/mnt/nfs/jsmith42/run and jsmith42_v2", "/mnt/nfs/user/run and user_v2"),
        ("jsmith42@gpubox7.corp.example:22, rank 0 on gpubox7", "user@host:22, rank 0 on host"),
        ("git+https://me:pw@example.org/x.git@v1", "git+https://example.org/x.git@v1"),
        (
            "https://example.org/a.whl?X-Amz-Signature=abc&v=2",
            "https://example.org/a.whl?X-Amz-Signature=REMOVED&v=2",
        ),
        ("\x1b[31m/home/ann/a -I/home/ann/b", "\x1b[31m~/a -I~/b"),
        (f"failed with {TOKEN}.", "failed with REMOVED."),
        ("--env DB_PASSWORD=hunter --api-key abc", "--env DB_PASSWORD=REMOVED --api-key REMOVED"),
        ("Namespace(lr=0.1, wandb_key='0a1b2c3d4e5f6a7b')", "Namespace(lr=0.1, wandb_key='REMOVED')"),
        ('{"password": "x"}', '{"password": "REMOVED"}'),
    ],
)
def test_private_text_is_replaced(given, expected):
    assert Scrubber({}).text(given) == expected


@pytest.mark.parametrize("user", ["root", "test", "adam", "al"])
def test_ordinary_words_survive_a_user_of_the_same_name(user, monkeypatch):
    monkeypatch.setenv("USER", user)
    ordinary = (
        "the square root of the test loss with --optimizer adam (Kingma et al), in data/test/root.txt, "
        "pad_token='<pad>' --max-tokens 4096 --key resnet50_v1, the secret: patience, https://a.org/home/b"
    )
    assert Scrubber({}).text(ordinary) == ordinary
    assert Scrubber({}).text(f"{user}@box in /tmp/pytest-of-{user}") == "user@box in /tmp/pytest-of-user"


def test_a_secret_of_this_environment_goes_wherever_it_is_printed(monkeypatch):
    monkeypatch.setenv("MY_SERVICE_PASSWORD", "correcthorse")
    assert Scrubber({}).text("could not log in with correcthorse") == "could not log in with REMOVED"


def test_settings_tracebacks_and_findings_are_cleaned(home):
    spec = script(
        "password = 'letmein99'",
        env={"SERVICE_TOKEN": "abc123def456ghi", "OUT": f"{home}/out"},
        packages=("https://jsmith42:pw@example.org/a.whl",),
        args=("--password", "opensesame", f"--data={home}/project/x.csv"),
    )
    result = result_of(
        spec, details=f"{home}/x: opensesame, letmein99 refused on gpubox7", against={"env.API_KEY": "k3y"}
    )
    contents = exported(
        result, [{"kind": "minimize", "summary": "by jsmith42", "command": result.command}], "all"
    )
    stored = json.dumps(report_to_dict(contents))
    for private in (
        "jsmith42",
        "gpubox7",
        "opensesame",
        "letmein99",
        "abc123def456ghi",
        "k3y",
        ":pw",
        str(home.parent),
    ):
        assert private not in stored
    assert contents.result.spec.args == ("--password", "REMOVED", "--data=./x.csv")


def test_a_script_is_edited_only_where_it_still_runs(home):
    Path("jsmith42_utils.py").write_text("")
    lines = [
        ("import jsmith42_utils  # by jsmith42", "import user_utils  # by user"),
        (f'data = "{home}/project/x.csv"', 'data = "./x.csv"'),
        ('os.environ["HF_TOKEN"] = "abc"', 'os.environ["HF_TOKEN"] = "REMOVED"'),
        *[("login(password=password, token=token2id_for_bert[0], eos_token='</s>')",) * 2],
    ]
    before, after = ("\n".join(side) for side in zip(*lines, strict=True))
    files = exported(result_of(script(before)), include="all").files
    assert list(files) == ["train.py", "user_utils.py"]
    assert (files["train.py"].content.decode(), files["train.py"].is_edited) == (after, True)


@pytest.mark.parametrize(
    ("name", "content", "why"),
    [
        (".env", b"A=1", "credentials"),
        (".cache/x.txt", b"1", "hidden"),
        ("aws_credentials.json", b"{}", "credentials"),
        ("server.pem", b"", "credentials"),
        ("../notes.txt", b"1", "outside"),
        ("rows.csv", f"1,{TOKEN}".encode(), "token"),
        ("rows.csv.gz", gzip.compress(b"/home/ann/1.jpg", mtime=0), "home path"),
        ("wide.txt", "written by jsmith42".encode("utf-16"), "user or host name"),
        ("big.bin", None, "limit of 10 MB"),
    ],
)
def test_files_that_must_stay_are_listed_with_the_reason(name, content, why):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(bytes(MAX_FILE_BYTES) if content is None else content)
    contents = exported(result_of(script(), read=[name]), include="all")
    assert list(contents.files) == ["train.py"]
    assert [why in reason for reason in contents.left_out.values()] == [True]
    assert list(contents.result.recording.inputs) == ["<script>"]


def test_a_folder_of_many_files_is_not_listed_whole():
    names = [f"{number}.txt" for number in range(300)]
    for name in names:
        Path(name).write_text("1")
    contents = exported(result_of(script(), read=names), include="all")
    lines = left_out_lines(contents.left_out, contents.withheld)
    assert (len(contents.files), len(contents.withheld), lines[40:]) == (200, 101, ["and 61 more files"])


def test_a_link_out_of_the_project_is_not_followed(home):
    (home / "diary.txt").write_text("private")
    os.symlink(home / "diary.txt", "data.txt")
    assert list(exported(result_of(script(), read=["data.txt"]), include="all").files) == ["train.py"]


def test_data_that_changed_or_went_since_the_run_is_not_passed_off_as_its_data():
    for name in ("a.csv", "b.csv", "tokens.txt"):
        Path(name).write_text("1")
    result = result_of(script(), read=["a.csv", "b.csv", "tokens.txt"])
    Path("a.csv").write_text("2")
    Path("b.csv").unlink()
    contents = exported(result, include="all")
    assert list(contents.files) == ["train.py", "tokens.txt"]
    assert "changed since the run" in contents.left_out["a.csv"]
    assert "no longer be read" in contents.left_out["b.csv"]


def test_a_repository_is_one_project_and_unrelated_folders_are_two(home):
    Path("src/lib").mkdir(parents=True)
    Path("runs").mkdir()
    for name, text in {
        "x.csv": "1",
        "src/lib/__init__.py": "from . import net",
        "src/lib/net.py": "",
    }.items():
        Path(name).write_text(text)
    result = result_of(
        script("import lib", "src/train.py", directory="runs"), read=[Path("x.csv").absolute()]
    )
    apart = exported(result, include="all")
    assert set(apart.files) == {"script/train.py", "script/lib/__init__.py", "script/lib/net.py"}
    Path(".git").mkdir()
    together = exported(result, include="all")
    assert set(together.files) == {"src/train.py", "src/lib/__init__.py", "src/lib/net.py", "x.csv"}
    assert together.result.command == "repro-kit run src/train.py --directory runs"


def test_weights_and_own_builds_are_named_as_left_out(home):
    contents = exported(
        result_of(Spec("bert-rte", mxnet=f"{home}/mxnet", weights=f"{home}/bert")), include="all"
    )
    assert list(contents.left_out) == ["~/mxnet", "~/bert"]
