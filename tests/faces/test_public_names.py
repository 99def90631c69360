"""The functions of `talkface.pipelines` stay reachable once its submodules have been imported."""

import pkgutil

from talkface import pipelines


def test_no_submodule_hides_a_public_function():
    submodules = {module.name for module in pkgutil.iter_modules(pipelines.__path__)}
    assert "extraction" in submodules
    assert not submodules & set(pipelines.__all__)
