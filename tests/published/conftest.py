"""Published models from Hugging Face, against the libraries that they were published for."""

import functools

import penlight
import pytest


@pytest.fixture(scope="session")
def exported(tmp_path_factory):
    @functools.cache
    def export(name, weights="float32"):
        return penlight.export_language_model(name, tmp_path_factory.mktemp("model"), weights=weights)

    return export
