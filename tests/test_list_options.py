"""An option that is a list can be given in the usual way of each interface."""

import pytest
import typer
from starlette.datastructures import FormData
from typer.testing import CliRunner

from talkface.app.api.intake.forms import read_options
from talkface.app.cli.flags import with_options
from talkface.pipelines.errors import InputError, OptionError
from talkface.pipelines.options.speech import SpeechOptions

ENTRIES = ["Nguyen=win", "SQL=ess cue ell"]


@pytest.mark.parametrize(
    ("arguments", "variable", "expected"),
    [
        (["--pronounce", ENTRIES[0], "--pronounce", ENTRIES[1]], "a=b", {"pronounce": ENTRIES}),
        ([], "; ".join(ENTRIES), {"pronounce": ENTRIES}),
        ([], None, {}),
    ],
)
def test_a_flag_is_repeated_and_a_variable_has_semicolons(arguments, variable, expected):
    app, given = typer.Typer(), []

    @app.command()
    @with_options(SpeechOptions)
    def command(**options):
        given.append(options)

    CliRunner().invoke(app, arguments, env={"TALKFACE_PRONOUNCE": variable}, catch_exceptions=False)
    assert given == [expected]


@pytest.mark.parametrize(
    "fields",
    [
        [("pronounce", entry) for entry in ENTRIES],
        [("pronounce", "\r\n".join(ENTRIES))],
        [("options", '{"pronounce": ["Nguyen=win", "SQL=ess cue ell"]}')],
    ],
)
def test_a_form_takes_repeated_fields_lines_or_json(fields):
    given = read_options(FormData(fields), SpeechOptions.model_fields, [])
    assert SpeechOptions.parse(given).pronounce == ENTRIES


def test_only_a_list_may_be_repeated():
    with pytest.raises(InputError, match="more than one speed"):
        read_options(FormData([("speed", "1"), ("speed", "2")]), SpeechOptions.model_fields, [])


@pytest.mark.parametrize("entry", ["Nguyen", "=win", "Nguyen=", "a=b=c"])
def test_a_bad_item_is_named(entry):
    with pytest.raises(OptionError, match=r"pronounce\.1: it must be WORD=SPELLING"):
        SpeechOptions.parse({"pronounce": ["a=b", entry]})
