import matplotlib
import pytest
from hypothesis import settings
from studies import visual_model, visual_study

import hbci

matplotlib.use("agg")
settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


@pytest.fixture(scope="session")
def study():
    return visual_study([1.0, 1.4, 1.8, 2.2, 1.2, 2.6], 60)


@pytest.fixture(scope="session")
def fit(study):
    return hbci.fit(visual_model(), study, seed=1, cores=1, progress=False)


@pytest.fixture(scope="session")
def posterior(study):
    return hbci.sample(visual_model(), study, seed=1, chains=2, cores=1, progress=False)
