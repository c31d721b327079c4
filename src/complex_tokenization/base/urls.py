"""The parts of a URL, and keeping its secrets out of messages and files."""

import re

WEB = ("http://", "https://")

_CACHES = ("simplecache::", "filecache::", "blockcache::")
# In hf://gpt2@main/, what stands before the @ is no user. On the web, a token may stand there without a password.
# A `Path` leaves only one of the two slashes.
_USER = re.compile(r"(?:(https?:/+)|(:/+)[^\s/:]*:)[^\s/]*@")
# In s3://a/b?.txt, the question mark belongs to a glob.
_QUERY = re.compile(r"""(https?:/[^\s?]*|:/[^\s?]*(?=\?\S*=))\?(?:(?!::|[:.,]?(?:\s|$)|['"](?:[\s,.)\]]|$))\S)*""")


def split_chain(url: str) -> tuple[str, str, str]:
    """In simplecache::zip://a.txt::s3://b.zip, a cache comes before the file's own URL, and a container after it."""
    cache = next((cache for cache in _CACHES if url.startswith(cache)), "")
    own, separator, container = url.removeprefix(cache).partition("::")
    return cache, own, separator + container


def without_user(text: str) -> str:
    return _USER.sub(r"\1\2", text)


def redacted(text: str) -> str:
    """Take the user, the password and the query, which may hold a signature, out of each URL in a text."""
    return _QUERY.sub(r"\1", without_user(text)) if ":/" in text else text
