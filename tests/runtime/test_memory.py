from concurrent.futures import ThreadPoolExecutor

import numpy as np

from talkface.pipelines.faces.models.builtin import find_faces
from talkface.pipelines.media.image.io import read_image
from talkface.pipelines.runtime.memory import release_memory


def test_releasing_memory_does_not_disturb_work_under_way(examples):
    image = read_image(examples / "astronaut.png")
    expected = find_faces(image)[0].mesh
    with ThreadPoolExecutor(2) as pool:
        results = [pool.submit(find_faces, image) for _ in range(12)]
        while not results[-1].done():
            release_memory()
    for result in results:
        np.testing.assert_array_equal(result.result()[0].mesh, expected)
