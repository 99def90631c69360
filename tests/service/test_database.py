"""The counting of tries, and the housekeeping that repairs what crashes leave."""

import pytest

from talkface.app.jobs import store as store_module
from tests.cli.command import until
from tests.service.stores import create, open_store


def test_a_job_whose_whole_node_keeps_dying_fails_after_three_tries(tmp_path, media):
    store = open_store(tmp_path)
    job = create(store, media)
    first, second, third, fourth = (store.start_try(job.id, job.workflow, "node") for _ in range(4))
    assert [first.tries, second.tries, third.tries, fourth] == [1, 2, 3, None]
    store.succeed(first, {})
    assert (store.get(job.id).status, store.get(job.id).error.code) == ("failed", "worker_failed")


def test_what_crashes_left_is_repaired(start, tmp_path, media, monkeypatch):
    store = open_store(data := tmp_path / "data")
    stranded = create(store, media)
    store.queues.client.cancel_workflow(stranded.workflow)

    def crash(*_, **__):
        raise SystemExit

    monkeypatch.setattr(store_module, "TRANSFER_SECONDS", 0)
    monkeypatch.setattr(store, "_enqueue", crash)
    with pytest.raises(SystemExit):
        create(store, media)
    [cut_off] = {folder.name for folder in data.glob("files/*/*")} - {stranded.id}

    server = start(data_dir=data)
    server.client().succeeded({"id": stranded.id}, tmp_path)
    until(lambda: not server.files({"id": cut_off}) and not store.queues.client.list_workflows())
