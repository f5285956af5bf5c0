import shutil

import pytest
from mail.letters import lesson, letters

from bayesic.mail.teaching import new_model
from bayesic.model import file


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A model of 120 ham and 60 spam, which no test changes."""
    model, path = new_model(), tmp_path_factory.mktemp("mail") / "trained.bayes"
    lesson(model, letters("spam", 60), "spam")
    lesson(model, letters("ham", 120), "ham")
    file.save(model, path)
    return path


@pytest.fixture
def model_path(trained, tmp_path):
    return shutil.copy(trained, tmp_path / "mail.bayes")
