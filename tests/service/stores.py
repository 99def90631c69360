"""The job store without a server, for tests that need many jobs or a state that is hard to reach."""

import shutil

from talkface.app.jobs.inputs import Inputs
from talkface.app.jobs.persistence.database import open_database
from talkface.app.jobs.persistence.storage import open_storage
from talkface.app.jobs.store import JobStore
from talkface.app.settings import Settings


def open_store(folder, **settings):
    settings = Settings(data_dir=folder, **settings)
    return JobStore(open_database(settings), open_storage(settings), settings)


def create(store, media, image_name="face.jpg", **fields):
    inputs = Inputs(store.settings.data_dir, {"image": image_name, "audio": "brief.wav"})
    for role, source in media.brief.items():
        shutil.copy(source, inputs.path(role))
    return store.create(inputs, **{"owner": "", "engine": "lite", "options": {}, "fingerprint": ""} | fields)
