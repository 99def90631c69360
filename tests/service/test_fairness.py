"""Keys take turns. The order is random, so each bound is one that chance breaks once in millions of runs."""

from talkface.app.jobs.persistence.database import jobs
from tests.cli.command import until
from tests.service.stores import create, open_store

QUICK = {"max_size": 64, "fps": 5}


def test_a_thousand_waiting_jobs_delay_another_keys_by_about_one_each(start, media, tmp_path):
    store = open_store(tmp_path)
    backlog = [create(store, media, owner="busy", options=QUICK).id for _ in range(1000)]
    few = [create(store, media, owner="other", options=QUICK).id for _ in range(8)]
    server = start(data_dir=tmp_path)

    def started():
        return [line["job"] for line in server.logs("job started")]

    until(lambda: store.get(few[-1]).status == "succeeded" or len(started()) > 50)
    order = started()
    assert few[-1] in order[:48]  # the 16th on average; without turns, the 1,008th
    assert [id for id in order if id in few] == few
    assert (served := [id for id in order if id not in few]) == backlog[: len(served)]
    assert not store.find(jobs.c.status == "failed")
