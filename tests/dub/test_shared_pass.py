"""Several speakers' mouths are collected in one pass over the footage."""

import pytest

from talkface.pipelines.render.dubbing.shared_pass import share_pass


def reading(*requests):
    return lambda read: [frame for indices in requests for frame in read(indices)]


@pytest.mark.parametrize(
    ("works", "results", "passes"),
    [
        ([reading([1, 4]), reading(), reading([0, 4, 7])], [["1", "4"], [], ["0", "4", "7"]], [[0, 1, 4, 7]]),
        ([reading([5], [2]), reading([3])], [["5", "2"], ["3"]], [[3, 5], [2]]),
    ],
)
def test_each_work_gets_its_own_frames_from_as_few_passes_as_it_can(works, results, passes):
    made = []

    def read(indices):
        made.append(indices)
        yield from map(str, indices)

    assert share_pass(read, works) == results
    assert made == passes


def test_a_failure_of_the_pass_or_of_one_work_ends_them_all():
    def read(indices):
        for index in indices:
            yield str(1 / (index - 9))

    with pytest.raises(ZeroDivisionError):
        share_pass(read, [reading([1, 9]), reading([10])])
    with pytest.raises(ValueError, match="invalid literal"):
        share_pass(read, [reading([1, 3]), lambda read: [int(frame) for frame in read([2, 4])]])
