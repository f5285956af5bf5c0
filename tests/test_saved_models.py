"""Files of every released format version still open, and predict as they did."""

import json
from pathlib import Path

import numpy as np
import pytest

import bayesic

MODELS = Path(__file__).with_name("models")
EXPECTED = json.loads((MODELS / "expected.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", EXPECTED["probabilities"])
def test_a_released_model_predicts_as_it_did(name):
    found = bayesic.load(MODELS / name).predict_proba(EXPECTED["rows"])
    np.testing.assert_allclose(found, EXPECTED["probabilities"][name], atol=1e-9)
