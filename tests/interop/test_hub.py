"""Names on the hub, against a local server that answers as the hub does."""

import hashlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest

from complex_tokenization import Tokenizer
from tests.support import STORED, files_in, sample_lines

hub = pytest.importorskip("huggingface_hub")
pytest.importorskip("huggingface_hub.hf_api")  # The package loads its modules only when asked.

NAME = "someone/model"
COMMITS = {"main": "a" * 40, "old": "b" * 40}
TIMEOUT = "timeout"


class Hub(BaseHTTPRequestHandler):
    """Its server has `files` by revision and name, and `faults` by name: a status and an error code, or TIMEOUT."""

    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        before, action, rest = path.partition("/tree/" if path.startswith("/api/") else "/resolve/")
        revision, _, name = rest.partition("/")
        revision = {commit: branch for branch, commit in COMMITS.items()}.get(revision, revision)
        if not before.endswith(NAME):
            return self.answer(401, {"X-Error-Code": "RepoNotFound"})
        if revision not in self.server.files:
            return self.answer(404, {"X-Error-Code": "RevisionNotFound"})
        if fault := self.server.faults.get(name):
            return time.sleep(0.5) if fault == TIMEOUT else self.answer(fault[0], {"X-Error-Code": fault[1]})
        files = self.server.files[revision]
        headers = {"X-Repo-Commit": COMMITS[revision]}
        entries = [{"type": "file", "path": each, "size": 1, "oid": "0"} for each in files if f"{name}/" in each]
        if action == "/tree/" and entries:
            return self.answer(200, headers, json.dumps(entries).encode())
        if action == "/resolve/" and name in files:
            return self.answer(200, headers | {"ETag": hashlib.sha1(files[name]).hexdigest()}, files[name])
        return self.answer(404, headers | {"X-Error-Code": "EntryNotFound"})

    do_HEAD = do_GET

    def answer(self, status, headers, body=b""):
        self.send_response(status)
        for key, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(key, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as running:
        running.files = {
            "main": files_in(STORED / "folders" / "bpe"),
            "old": files_in(STORED / "folders" / "boundless"),
        }
        running.faults = {}
        address = f"http://127.0.0.1:{running.server_port}"
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(hub.constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(hub.constants, "ENDPOINT", address)
        monkeypatch.setattr(hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(hub.hf_api.api, "endpoint", address)
        monkeypatch.setattr(time, "sleep", lambda seconds, sleep=time.sleep: sleep(seconds if seconds < 1 else 0))
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        yield running
        running.shutdown()


def assert_is_stored_model(opened, name):
    stored = Tokenizer.load(STORED / "models" / f"{name}.json")
    assert opened.encode_batch(sample_lines()) == stored.encode_batch(sample_lines())
    assert opened.model.roles.eos_token == "<s>"
    assert opened.model.roles.chat_template


def test_a_name_a_revision_and_a_subfolder(server):
    assert_is_stored_model(Tokenizer.from_pretrained(NAME), "bpe")
    assert_is_stored_model(Tokenizer.from_pretrained(NAME, revision="old"), "boundless")
    server.files["main"] |= {f"inner/{name}": data for name, data in server.files["old"].items()}
    assert_is_stored_model(Tokenizer.from_pretrained(NAME, subfolder="inner"), "boundless")


def test_named_templates_are_listed_and_work_offline(server, monkeypatch):
    server.files["main"]["additional_chat_templates/tools.jinja"] = b"T"
    templates = Tokenizer.from_pretrained(NAME).model.roles.chat_template
    assert [each["name"] for each in templates] == ["default", "tools"]
    server.files.clear()
    monkeypatch.setattr(hub.constants, "HF_HUB_OFFLINE", True)
    assert Tokenizer.from_pretrained(NAME).model.roles.chat_template == templates
    with pytest.raises(FileNotFoundError, match="Unset HF_HUB_OFFLINE"):
        Tokenizer.from_pretrained("someone/other")


def test_only_not_found_means_that_a_file_is_absent(server):
    del server.files["main"]["chat_template.jinja"]
    assert Tokenizer.from_pretrained(NAME).model.roles.chat_template is None


@pytest.mark.parametrize("name", ["tokenizer.json", "tokenizer_config.json", "chat_template.jinja"])
@pytest.mark.parametrize(("fault", "reason"), [((403, ""), "403"), ((500, ""), "500"), (TIMEOUT, "Timeout")])
def test_any_other_failure_is_an_error(server, monkeypatch, name, fault, reason):
    if fault == TIMEOUT:
        monkeypatch.setattr(hub.constants, "HF_HUB_ETAG_TIMEOUT", 0.3)
        monkeypatch.setattr(hub.file_download, "_ETAG_RETRY_TIMEOUT", 0.1)
    server.faults[name] = fault
    with pytest.raises(OSError, match=f"gave no {name} for it .*{reason}"):
        Tokenizer.from_pretrained(NAME)


def test_a_listing_that_fails_is_an_error_too(server):
    server.faults["additional_chat_templates"] = (403, "")
    with pytest.raises(OSError, match="gave no additional_chat_templates"):
        Tokenizer.from_pretrained(NAME)


def test_gated_and_missing_are_told_apart(server):
    with pytest.raises(FileNotFoundError, match="no repository of that name"):
        Tokenizer.from_pretrained("someone/other")
    with pytest.raises(FileNotFoundError, match="no revision 'new'"):
        Tokenizer.from_pretrained(NAME, revision="new")
    server.faults["tokenizer.json"] = (401, "GatedRepo")
    with pytest.raises(PermissionError, match="is gated"):
        Tokenizer.from_pretrained(NAME)
