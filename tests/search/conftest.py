from tests.faces.conftest import astronaut, dlib, grace, group, group_file, recognizer  # noqa: F401
