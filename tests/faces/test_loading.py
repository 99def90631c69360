import gc
import weakref

import pytest

from talkface.pipelines import analyze
from talkface.pipelines.errors import OptionError
from talkface.pipelines.faces.models.loading import MAX_CACHED_MODELS, load_pack, load_recognizer
from talkface.pipelines.runtime.inference.sessions import Runtime
from tests.faces.models import write_recognizer


def test_models_stay_loaded_until_others_take_their_place(tmp_path):
    folder = str(write_recognizer(tmp_path))

    def load(threads):
        pack = load_pack("builtin", Runtime(threads=threads))
        return weakref.ref(pack), weakref.ref(load_recognizer(folder, pack))

    first = load(1)
    assert all(model() for model in first) and load(1) == first
    for other in range(MAX_CACHED_MODELS):
        load(2 + other)
    gc.collect()
    assert not any(model() for model in first)


def test_a_recogniser_that_does_not_exist_is_refused_even_where_none_is_needed(grace):
    with pytest.raises(OptionError, match="recognizer: nonsense"):
        analyze(grace, recognizer="nonsense")
