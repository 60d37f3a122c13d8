import numpy as np
import pytest

from veilmark_engine import noise


@pytest.fixture
def simulated_noise(monkeypatch):
    """Seeded noise of the same laws, so that tests of accuracy are quick and cannot fail by chance."""
    simulation = np.random.default_rng(3)

    def laplace(values, scale):
        stop = -np.expm1(-1 / float(scale))
        return values + simulation.geometric(stop, values.shape) - simulation.geometric(stop, values.shape)

    def gaussian(values, sigma):
        return values + np.rint(simulation.normal(0, float(sigma), values.shape)).astype(np.int64)

    monkeypatch.setattr(noise, "add_laplace", laplace)
    monkeypatch.setattr(noise, "add_gaussian", gaussian)
    monkeypatch.setattr(noise, "softmax_choice", lambda logs: int(np.argmax(logs + simulation.gumbel(size=len(logs)))))
