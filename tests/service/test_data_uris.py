"""data: URIs, decoded in pieces, against the standard library's decoding of the whole."""

import base64
import hashlib
import json
from contextlib import closing
from urllib.parse import quote
from urllib.request import urlopen

import pytest
from hypothesis import given
from hypothesis import strategies as st

from talkface.app.api.intake.data_uris import MAX_URIS, JsonSplitter
from talkface.app.api.intake.sources import from_url
from talkface.app.api.problems import ApiError

SPELLINGS = [
    lambda content: f"data:video/mp4;base64,{base64.b64encode(content).decode()}",
    lambda content: f"data:;base64,{base64.encodebytes(content).decode()}",  # in lines
    lambda content: f"data:audio/webm;codecs=opus;base64,{quote(base64.b64encode(content))}",
    lambda content: f"data:,{quote(content)}",
]
URIS = st.builds(lambda spell, content: spell(content), st.sampled_from(SPELLINGS), st.binary(max_size=200))
# As Python, PHP and .NET write JSON.
ESCAPES = st.sampled_from([("", ""), ("/", r"\/"), ("+", r"\u002B")])
OTHERS = st.text(max_size=8).map(lambda text: f'a{text}"data:,\\')


@given(st.lists(URIS | OTHERS, max_size=4), ESCAPES, st.integers(1, 300))
def test_json_cut_anywhere_gives_the_same_files_and_the_same_text(strings, escape, size):
    body = json.dumps(strings).replace(*escape).encode()
    with closing(JsonSplitter()) as splitter:
        for start in range(0, len(body), size):
            splitter.feed(body[start : start + size])
        for sent, found in zip(strings, json.loads(splitter.text), strict=True):
            if not sent.startswith("data:"):
                assert found == sent
                continue
            uri = splitter.uris[found]
            uri.file.seek(0)
            with urlopen(sent) as whole:
                assert uri.is_complete() and uri.file.read() == whole.read()
            assert uri.digest() == hashlib.sha256(ascii(sent).encode()).hexdigest()


@pytest.mark.parametrize("text", ["data:", "data:;base64,AAA", "data:;base64,AA-_", "data:;base64,AAAA%4"])
def test_a_malformed_uri_is_refused(text):
    with pytest.raises(ApiError) as refused:
        from_url("image", text)
    assert refused.value.problem.detail == "image: the data: URI is malformed."


def test_json_may_hold_only_a_few_files():
    with closing(JsonSplitter()) as splitter, pytest.raises(ApiError):
        splitter.feed(json.dumps(["data:,"] * (MAX_URIS + 1)).encode())
