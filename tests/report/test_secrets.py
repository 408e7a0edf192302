"""Secrets leave a report by their names, and a training script keeps its words. `§` marks the secret's place."""

import gzip
import json
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from repro_kit.core.spec import Spec
from repro_kit.programs.script.notebook import code_only
from repro_kit.redact.scrubber import Scrubber
from repro_kit.report.formats import report_to_dict
from repro_kit.report.issue import issue_text
from tests.report.made_up import exported, result_of, script

SECRET = "made up words"
WORD = "madeupword"
_WORDS = "the of and a to in password secret token it"
VOCABULARY = json.dumps({word: 3595 + at for at, word in enumerate(_WORDS.split())})


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def travelling(name, text, details=""):
    """The file's text, whether it is called edited, and the error output, as the report has them."""
    Path(name).write_bytes(text.encode(errors="surrogateescape"))
    is_script = name.endswith((".py", ".ipynb"))
    result = result_of(Spec(name) if is_script else script(), read=[name], details=details)
    contents = exported(result, include="all")
    file = contents.files[name]
    return file.content.decode(errors="surrogateescape"), file.is_edited, contents.result.recording.details


@pytest.mark.parametrize(
    "code",
    [
        'API_KEY: str = "§"',
        'os.environ.setdefault("HF_TOKEN", "§")',
        'key = os.environ.get("WANDB_API_KEY", "§")',
        'token = os.getenv("TOKEN") or "§"',
        'x = os.getenv("ACME_TOKEN", default="§")',
        'os.environ["ACME_KEY"] = "§"',
        'os.environ.update({"DB_PASS": "§", "MODE": "fast"})',
        'dict(pwd="§", user="me")',
        'self.db.passWord = cfg["smtp"]["password"] = "§"',
        'c = {"x-api-key": "§", "key": "data"}',
        'secrets = {"wandb": "§", "region": "north"}',
        'API_KEYS = ["§", "§"]',
        'def f(a, password="§", b="kept", *, client_secret="§"): pass',
        'f = lambda passphrase="§": 1',
        'p.add_argument("-p", "--db-password", type=str, help="of the database", default="§")',
        'p.add_argument("-k", dest="api_key", default="§")',
        'flags.DEFINE_string("password", "§", "what to log in with")',
        'user, (password, n) = "me", ("§", "3")',
        '*rest, password = "a", "b", "§"',
        'if (password := "§"): pass',
        'password = "§" + "§" + suffix',
        'password = ("§"  # and\n  "§")',
        'password += "§"',
        "password = '''§'''",
        'password = rb"§".decode("ascii")',
        'password = f"§"',
        'password = "§%s" % suffix',
        'password = given or ("§" if mode == "test" else "§")',
        'password: SecretStr = Field(default=SecretStr("§"))',
        'assert "§" != args.password and password in ("§", "§")',
        'x = "§"\nconnect(password=x)',
        'def connect(user, password): pass\nconnect("me", "§")',
        'wandb.login(key="§"); ftp.login("me", "§"); get(url, auth=("me", "§"))',
        'run(["tool", "--password", "§", "--lr", "1"])',
        'token = "§"',
        'api_key = os.environ.get(variable, "§") * 2',
        '# p.add_argument("--password", type=str,\n#     default="§")\n# the password is "§"',
        "'''\nx = 1\npwd, n = '§', 1\n'''",
        '# API_KEY: str = "§"\n# os.environ.setdefault("HF_TOKEN", "§")\n# password: §\n',
        "os.system(\"tool --password '§' --lr 1\")",
        'print("密码é😀"); password = "§"; x = "é"',
        '\ufeffpassword = "§"\r\nx = "kept"\r\ny = dict(\r\n  pwd="§")\r\n',
        '# coding: latin-1\nx = "\udce9"; pwd, y = "§", "kept"',
        'print "hi"\nif x:\n    a, pwd = "a", "§"\nelif pwd == "§":\n    print f(pwd="§"), `x`\n',
        'def f(:\n  password = "§"\n',
    ],
)
def test_python_loses_the_secret_and_nothing_else(code):
    text, is_edited, _ = travelling("train.py", code.replace("§", SECRET))
    assert (text, is_edited) == (code.replace("§", "REMOVED"), True)


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ('password = """made\nup"""\nx = 1', 'password = """REMOVED\n"""\nx = 1'),
        (r'password = "ma\"de \\"; x = "y"', 'password = "REMOVED"; x = "y"'),
        ('ACME_TOKEN = "plainword"', 'ACME_TOKEN = "REMOVED"'),
        ('Client(token="plain", key="data")', 'Client(token="REMOVED", key="data")'),
        ('print("pwd: made up loss=%f" % x)', 'print("pwd: REMOVED loss=%f" % x)'),
        ('token="abc"', 'token="REMOVED"'),
        ('connect(token="abc", my_token="4821")', 'connect(token="REMOVED", my_token="REMOVED")'),
        ('db = {"password": 1234, "port": 22}', 'db = {"password": "REMOVED", "port": 22}'),
        ("pin = 482", 'pin = "REMOVED"'),
        ('os.system("mysql -u me -px data")', 'os.system("mysql -u me -pREMOVED data")'),
        ('run(["sshpass", "-p", "x", "ssh"])', 'run(["sshpass", "-p", "REMOVED", "ssh"])'),
        ("password = 123456", 'password = "REMOVED"'),
        ('password = f"made{n}up"', 'password = f"REMOVED"'),
        ('url = "ftp://%s:madeup@a.org" % name', 'url = "ftp://%s:REMOVED@a.org" % name'),
        ('password = "test"; split = "test"', 'password = "REMOVED"; split = "test"'),
        ('password = "password"; c["password"]', 'password = "REMOVED"; c["password"]'),
        ('# f(password=config)\nopen("config.ini")', '# f(password=REMOVED)\nopen("config.ini")'),
    ],
)
def test_edited_python_keeps_its_lines_and_its_syntax(code, expected):
    assert travelling("train.py", code)[0] == expected
    compile(expected, "train.py", "exec")


def test_a_training_script_is_not_touched():
    code = """
pad_token, eos_token, UNK_TOKEN = "[PAD]", "<eos>", "unknown_word"
tokenizer, num_tokens, max_token = "bert-base-uncased", "30522", "1024"
sort_key, bucket_key, cache_key = "source_length", "seq_len_128", "0a1b2c3d4e5f6a7b"
load(key="data", token="<s>", auth="basic", use_auth_token=True, graph_pass="MKLDNN")
key = "bertencoder0_transformer0_weight"
if token == "state-of-the-art" or "password" in config: pass
vocabulary = VOCABULARY
ROOT_TOKEN, bot_token, NEWLINE_TOKEN, db_key, conv_pw = "ROOT", "<bot>", "newline", "train", "relu"
print("password: %s, loss: %f" % (password, loss), "LOSS_PER_TOKEN=0.12345678")
secret = f"{name}:{password}" if "=" in password else "token " + api_key
columns = ["password", "username"]
password = getpass("Password: ") or input("Enter password: ") + "" or config.get("db", "password")
api_key = os.environ.get("API_KEY", "") or open("key.txt").read().strip("\\n")
password_file, API_KEY_ENV, pwd = "login.txt", "WANDB_API_KEY", "/data/run"
headers = {"Authorization": f"Bearer {api_key}", "X-Api-Key": "%s" % api_key}
headers["Authorization"] = "Bearer " + api_key
print(f"password={password} https://{name}:{password}@a.org", "password=%s" % password)
parser.add_argument("--password", help="what to log in with", default=None)
os.system("mkdir -p runs/first"); loader(pin_memory=True, pin=True)
ALPHABET = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
SHA1 = "5f1b7a0d9c3e4f6a8b2d1c0e9f8a7b6c5d4e3f2a"
""".replace("VOCABULARY", VOCABULARY)
    assert travelling("train.py", code)[:2] == (code, False)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.yaml", "db:\n  password: §  # ours\n  eos_token: <eos>\n  sort_key: length\n"),
        ("a.yml", "\ufeffnote: é😀\r\ndb: {pwd: '§', lr: 0.1}\r\napi_keys:\r\n- §\r\n"),
        ("a.yaml", "shared: &it §\npassword: *it\n---\nwandb:\n  key: §\n"),
        ("a.yaml", "env:\n- name: HF_TOKEN\n  value: §\nargs: [--password, §]\n# password: §\n"),
        ("a.yaml", "lr: {{ rate }} x\npassword: §\n"),
        ("a.json", '{\n\t"é": 1,\n\t"apiKey":\n"§", "secrets": {"a": ["§"]}, "key": "data"}'),
        ("a.ini", "[db]\nPassword = §\nlr = 0.1\n[secrets]\nwandb: §\r\n"),
        ("a.toml", '[db]\npassword = "§" # ours\napi-keys = [\n  "§",\n]\nb = { pwd = \'§\', c = "d" }\n'),
    ],
)
def test_settings_lose_the_secret_and_nothing_else(name, text):
    assert travelling(name, text.replace("§", SECRET))[:2] == (text.replace("§", "REMOVED"), True)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.yaml", "password: |\n  made\n  up\nlr: 1\n", "password: REMOVED\nlr: 1\n"),
        ("a.json", '{"password": 123456, "a": "b"}', '{"password": "REMOVED", "a": "b"}'),
        ("a.cfg", "password = made\n  up\nlr = 1\n", "password = REMOVED\nlr = 1\n"),
        ("a.toml", 'password = """\nmade\nup"""\nlr = 1\n', 'password = "REMOVED"\nlr = 1\n'),
        ("a.toml", "password = 42\n", 'password = "REMOVED"\n'),
        ("a.yaml", "password: ${oc.env:PW}\napi_key:\nlr: 1\nsecret: null\n", None),
        ("a.toml", "password = false\neos_token = '</s>'\n", None),
        ("vocab.json", VOCABULARY, None),
        ("a.json", '{"password": 1234, "port": 22}', '{"password": "REMOVED", "port": 22}'),
        ("a.yaml", "password: 987\nport: 22\n", "password: REMOVED\nport: 22\n"),
        ("rows.tsv", "1\tforgot my password: help\n0\tthe secret: patience\n", None),
    ],
)
def test_settings_keep_their_syntax_and_are_called_edited_only_if_they_were(name, text, expected):
    assert travelling(name, text)[:2] == (expected or text, expected is not None)


def test_a_notebook_loses_secrets_in_code_magics_and_shell_commands():
    cells = [
        "%env HF_TOKEN=§\n%env DB_PASSWORD §\n!echo it's :(\na, pwd = 'a', '§'",
        "!tool login --password '§'\n%time f(pwd='§', password=given)",
        "%%bash\nexport API_KEY='§'",
        "%%time\nos.environ.setdefault('HF_TOKEN', '§')",
    ]
    stored = [{"cell_type": "code", "source": cell.replace("§", SECRET)} for cell in cells]
    Path("typed.ipynb").write_text(json.dumps({"cells": stored}))
    notebook = code_only(Path("typed.ipynb")).decode()
    text, is_edited, details = travelling("train.ipynb", notebook, f"bad {SECRET}")
    sources = ["".join(cell["source"]) for cell in json.loads(text)["cells"]]
    assert (sources, is_edited, details) == ([c.replace("§", "REMOVED") for c in cells], True, "bad REMOVED")


@pytest.mark.parametrize(
    ("code", "printed", "expected"),
    [
        ('pwd = "made " + "up"', "refused: made up.", "refused: REMOVED."),
        ('a, pwd = 1, "x"', '    a, pwd = 1, "x"\nError', '    a, pwd = 1, "REMOVED"\nError'),
        ('pwd = "m4de"', "m4de refused by m4den", "REMOVED refused by m4den"),
        ("pwd = 4821", "4821 refused at 0.4821", "REMOVED refused at 0.4821"),
        ("pwd = 123456", "123456 at loss 0.123456", "REMOVED at loss 0.123456"),
        (
            r'pwd = "mädé\\up"',
            r"'mädé\\up' m\u00e4d\u00e9\\up m%C3%A4d%C3%A9%5Cup",
            "'REMOVED' REMOVED REMOVED",
        ),
        ('url = "ftp://me:madeup@a.org"', "tried madeup", "tried REMOVED"),
        ("", "password: made up\nwith pwd=a;b, lr=1", "password: REMOVED\nwith pwd=REMOVED, lr=1"),
        ("", "  f(password=password)\n  pwd = getpass()", "  f(password=password)\n  pwd = getpass()"),
    ],
)
def test_output_loses_a_secret_however_it_is_spelled(code, printed, expected):
    assert travelling("train.py", code, printed)[2] == expected


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("helper.py", "API_KEY: str = '§'"),
        ("a.yaml", "password: §"),
        (".env", "A=1\nexport DB_PASSWORD=§\n"),
        ("credentials.json", '{"password": "§"}'),
        ("token.txt", "§\n"),
    ],
)
def test_a_secret_from_any_file_that_was_read_is_nowhere_in_the_report(name, text):
    Path(name).write_text(text.replace("§", WORD))
    result = result_of(script(f"print('{WORD}')"), read=[name], details=f"refused {WORD}")
    contents = exported(result, [{"kind": "locate", "summary": f"after {WORD}"}], "all")
    everything = json.dumps(report_to_dict(contents)) + issue_text(contents, "bug.ipynb", "bug.png")
    assert WORD not in everything and "refused REMOVED" in everything


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("notes.txt", b"password: made up"),
        ("rows.gz", gzip.compress(WORD.encode())),
        ("wide.yaml", "password: made up\n".encode("utf-16")),
    ],
)
def test_a_file_that_cannot_be_edited_stays_behind(name, content):
    Path(name).write_bytes(content)
    contents = exported(result_of(script(f"pwd = '{WORD}'"), read=[name]), include="all")
    assert list(contents.files) == ["train.py"] and "token or password" in contents.left_out[name]


def test_arguments_lose_only_the_secrets():
    args = ("--pwd", "§", "--api-key=§", "db.password=§", "--optimizer", "adam", "--eos-token", "</s>")
    for secret in ("a b", "adam"):
        spec = script(args=tuple(word.replace("§", secret) for word in args), env={"ACME_TOKEN": secret})
        sent = exported(result_of(spec), include="all").result.spec
        assert (sent.args, sent.env) == (
            tuple(w.replace("§", "REMOVED") for w in args),
            {"ACME_TOKEN": "REMOVED"},
        )


@pytest.mark.parametrize(
    ("declared", "args", "expected"),
    [
        ("", "-u me -p x", "-u me -p REMOVED"),
        ("", "--auth me:madeup -u 2:8 --user http://x", "--auth me:REMOVED -u 2:8 --user http://x"),
        ("", "-pmadeup -p=x -p 482193", "-pREMOVED -p=REMOVED -p REMOVED"),
        ("", "-p 0.5 -p 10 -p train.py", None),
        ('"-p", "--password"', "-p 12", "-p REMOVED"),
        ('"-k", dest="api_key"', "-k x", "-k REMOVED"),
        ('"-w", help="the password"', "-w x", "-w REMOVED"),
        ('"-p", "--pooling"', "-p max", None),
        ("", "--token abc --password 1234", "--token REMOVED --password REMOVED"),
    ],
)
def test_a_short_flag_means_what_the_script_declares_and_else_p_is_a_password(declared, args, expected):
    result = result_of(script(f"parser.add_argument({declared})", args=tuple(args.split())))
    contents = exported(result, [{"kind": "locate", "command": result.command}])
    assert contents.result.spec.args == tuple((expected or args).split())
    assert contents.findings[0]["command"].endswith(f" -- {expected or args}")


@pytest.mark.parametrize(
    "token",
    [
        "sk_live_" + "a1B2" * 8,
        "SG." + "a1" * 11 + "." + "b2C" * 14 + "d",
        "1234567890:" + "Ab3_-" * 7,
        "acme_Zk3Vq8LmT1xWb7RnY5cJh2GdP9sFu4Ae",
        "glrt-" + "x9Y" * 8,
        "0f" * 16 + "-us12",
        "eyJhbGciOiJub25lIn0.eyJzdWIiOiJtZSJ9." + "c2ln" * 8,
    ],
)
def test_a_token_of_a_known_shape_goes_whole_under_any_name_and_no_service_is_asked(token, monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: pytest.fail("it went to the network"))
    text, _, details = travelling("train.py", f'x = "{token}"', f"refused {token}.")
    assert (text, details) == ('x = "REMOVED"', "refused REMOVED.")


def test_an_edited_script_prints_the_same_curve():
    code = f'pwd, eos_token = "{SECRET}%d" % 1, "<eos>"\nprint("loss =", len(eos_token))'
    text, is_edited, _ = travelling("train.py", code)
    assert is_edited and subprocess.check_output([sys.executable, "-c", text], text=True) == "loss = 5\n"


@pytest.mark.parametrize("unit", ["key=", "pwd='", "\\'", "password: (", "pwd = 1  ", "://a:", "[\n"])
def test_long_repetitive_input_takes_no_quadratic_time(unit):
    scrubber, text, start = Scrubber({}), "pwd " + unit * (60_000 // len(unit)), time.process_time()
    scrubber.cell(text), scrubber.settings_file(text, ".toml"), scrubber.settings_file(text, ".ini")
    assert time.process_time() - start < 2


@pytest.mark.parametrize("code", ['os.system("curl -u me:madeup x")', 'run(["curl", "--user", "me:madeup"])'])
def test_a_password_after_a_login_name_is_removed(code):
    assert Scrubber({}).text(code) == code.replace("madeup", "REMOVED")
