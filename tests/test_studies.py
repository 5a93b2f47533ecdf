"""Many models at once: the file, the saved fits, the workers, and recovery."""

import os
import signal
import threading
import time

import pandas as pd
import pytest
from click.testing import CliRunner
from distributed import Client, LocalCluster
from studies import design, needs_real_data, real_table, simulated, visual_model

import hbci
from hbci.cli import main
from hbci.studies import schedule
from hbci.studies.files import read_study

QUIET = {"cores": 1, "progress": False}
MODELS = ["Const-SingleGaussian", "Exp-SingleGaussian"]


@pytest.fixture(scope="module")
def undisturbed(study):
    return hbci.fit_study(MODELS, study, **QUIET)


@pytest.fixture
def fitted(monkeypatch):
    """The participant of each fit that is really computed."""
    calls, real = [], schedule.fit_participant

    def counting(*job):
        calls.append(job[1].participant.iloc[0])
        return real(*job)

    monkeypatch.setattr(schedule, "fit_participant", counting)
    return calls


def assert_same(first, second):
    for name in "summary", "parameters":
        pd.testing.assert_frame_equal(getattr(first, name), getattr(second, name), check_exact=True)


def test_a_model_never_ends_above_one_nested_in_it(study, undisturbed):
    simple, rich = (undisturbed[name].summary.nll for name in MODELS)
    assert (rich < simple + 0.01).all()
    assert_same(undisturbed[MODELS[0]], hbci.fit(MODELS[0], study, seed=0, **QUIET))


@pytest.mark.parametrize(
    ("rich", "simple"),
    [
        ("Exp-GaussianLaplace-PM", "Const-SingleGaussian-PM_4/3"),
        ("Const-TwoGaussians-MS", "Const-SingleGaussian-MS"),
    ],
)
def test_an_embedding_gives_the_nested_likelihood(rich, simple):
    rich, simple = hbci.Model(rich), hbci.Model(simple)
    trials, values = simulated(simple, 100)
    embedded = simulated(rich, 100)[1] | values | rich.observer.embedding(simple.observer)
    expected = simple.likelihood(trials).pointwise(values)
    assert rich.likelihood(trials).pointwise(embedded) == pytest.approx(expected, abs=1e-6)
    assert simple.observer.embedding(rich.observer) is None


def test_an_interrupted_study_resumes_to_the_same_table(
    study, undisturbed, tmp_path, fitted, monkeypatch
):
    counting = schedule.fit_participant

    def interrupted(*job):
        if len(fitted) == 8:
            raise KeyboardInterrupt
        return counting(*job)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(schedule, "fit_participant", interrupted)
        hbci.fit_study(MODELS, study, out=tmp_path, **QUIET)
    with pytest.raises(hbci.InputError, match="unfinished"):
        hbci.load(tmp_path)
    assert_same(hbci.fit_study(MODELS, study, out=tmp_path, **QUIET), undisturbed)
    assert len(fitted) == 12
    hbci.fit_study(MODELS, study, out=tmp_path, **QUIET)
    assert len(fitted) == 12
    assert_same(hbci.load(tmp_path), undisturbed)
    assert_same(hbci.load(tmp_path)[MODELS[1]], undisturbed[MODELS[1]])


def test_changed_models_and_data_are_fitted_again(study, tmp_path, fitted):
    def refitted(models, trials, **options):
        fitted.clear()
        hbci.fit_study(models, trials, out=tmp_path, overwrite=True, **QUIET, **options)
        return list(fitted)

    everyone, edited = refitted([visual_model()], study), study.copy()
    edited.loc[70, "response"] += 0.5
    with pytest.raises(hbci.InputError, match="already holds"):
        hbci.fit_study([visual_model()], edited, out=tmp_path, **QUIET)
    assert refitted([visual_model()], edited) == [2]
    assert refitted([visual_model(bounds={"sigma_s": (1, 5)})], study) == everyone
    assert refitted([visual_model()], study, seed=5) == everyone
    assert refitted([visual_model()], study, numerics=hbci.Numerics(refinement=1.5)) == everyone
    for path in (tmp_path / "finished_fits").iterdir():
        path.write_text("[")
    assert refitted([visual_model()], study) == everyone


def test_dask_with_a_killed_worker_gives_the_same_table(study, undisturbed, tmp_path):
    study.to_csv(data := tmp_path / "study.csv", index=False)
    out, killed = tmp_path / "out", []
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        pids = client.run(os.getpid)

        def kill_a_busy_worker():
            deadline = time.monotonic() + 200
            while not killed and time.monotonic() < deadline:
                busy = [worker for worker, tasks in client.processing().items() if tasks]
                if busy and any(out.glob("finished_fits/*.json")):
                    os.kill(pids[busy[0]], signal.SIGKILL)
                    killed.append(not (out / "run.json").exists())
                time.sleep(0.005)

        (killer := threading.Thread(target=kill_a_busy_worker, daemon=True)).start()
        arguments = [data, "--scheduler", cluster.scheduler_address, "--out", out]
        arguments += [word for name in MODELS for word in ("--model", name)]
        result = CliRunner().invoke(main, ["study", *map(str, arguments)], catch_exceptions=False)
        killer.join(1)
    assert result.exit_code == 0 and killed == [True]
    assert_same(hbci.load(out), undisturbed)
    assert "delta_bic" in CliRunner().invoke(main, ["compare", str(out)]).stdout


def test_a_study_file_crosses_factors_and_finds_its_model_files(tmp_path):
    (tmp_path / "mine.toml").write_text('name = "mine"\nnoise = "Exp"\nprior = "TwoGaussians"')
    (path := tmp_path / "plan.toml").write_text("""[[sets]]
models = [
"mine.toml", {noise = ["Const", "Exp"], prior = "SingleGaussian", strategy = ["MA", "PM"]}]""")
    crossed = [f"{n}-SingleGaussian-{s}" for n in ("Const", "Exp") for s in ("MA", "PM")]
    assert [model.name for model in read_study(path).sets[0].models] == ["mine", *crossed]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "sets"),
        ("sets = []", "at least one"),
        ("[[sets]]\nmodels = [3]", "not 3"),
        ("[[sets]]\nmodels = [{noise = [], prior = 'SingleGaussian'}]", "A model is a name"),
        ("[[sets]]\nmodel = ['Semiparametric']", "unknown field"),
        ("[[sets]]\nmodels = ['Semiparametric', 'semiparametric']", "Rename one"),
        ("[[sets]]\nmodels = ['Semiparametric']\ntasks = 'BC'", "no BC trials"),
        (f"[[sets]]\nmodels = [{{noise = {['Exp'] * 999}, prior = {['x'] * 999}}}]", "limit"),
    ],
    ids=range(8),
)
def test_a_bad_study_is_refused_before_any_fit(study, tmp_path, text, message):
    (path := tmp_path / "plan.toml").write_text(text)
    with pytest.raises(hbci.InputError, match=message):
        hbci.fit_study(path, study, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_protocol_sets_the_optimizer_starts_and_grids(study, tmp_path):
    (path := tmp_path / "plan.toml").write_text("""[[sets]]
protocol = {optimizer = "cma", starts = 2, numerics = "published"}
models = [{noise = "Const", prior = "SingleGaussian", fixed = {lapse = 0.02, sigma_s = 9}}]""")
    (fit,) = hbci.fit_study(path, study[:60], protocol=True, **QUIET).values()
    assert (fit.run.settings["optimizer"], fit.run.numerics) == ("cma", "published")
    assert fit.summary.starts[0] == 2


@needs_real_data
def test_the_bundled_study_lists_the_published_models():
    listed = {(m.name, own.tasks) for own in read_study("liu2026").sets for m in own.models}
    assert listed == set(real_table("published_fits")[["model", "tasks"]].itertuples(False, None))


def test_recovery_plans_a_study_from_a_design_alone(tmp_path):
    fixed = {"lapse": 0.02, "sigma_motor": 0.5, "sigma_s": 12}
    models = [hbci.Model(f"Const-SingleGaussian{rho}", fixed=fixed) for rho in ("_1", "")]
    plan = pd.concat([design(20, ["UA"], seed=n, participant=f"=p{n}") for n in range(2)])
    values = {"sigma0_A": 4.0, "rho_A": 1.15}
    found = hbci.recover(models, plan, values, sizes=[8, 600], repeats=4, out=tmp_path, **QUIET)
    right = found.confusion().stack()[
        lambda s: s.index.map(lambda key: key[1] == key[2]).to_numpy(bool)
    ]
    assert (right[600] == 1).all() and right[8].min() < 1
    assert set(found.summary.n_trials) == {8, 600}
    errors = found.accuracy().error.xs((models[1].name, "rho_A"), level=(1, 2))
    assert errors[600] < 0.03 < errors[8]
    differences = found.differences("nll").loc[600]
    assert differences.iloc[0, 0] == 0 and differences.iloc[0, 1] <= 0 < differences.iloc[1, 0]
    assert_same(hbci.load(tmp_path), found)
    assert "parameter_recovery" in CliRunner().invoke(main, ["plot", str(tmp_path)]).stdout
    for wrong, message in (
        ({"sigma0_A": 4.0}, "needs a value for rho_A"),
        (values | {"b": 1}, "'b'"),
    ):
        with pytest.raises(hbci.InputError, match=message):
            hbci.recover(models, plan, wrong, **QUIET)


def test_recovery_generates_from_each_models_own_fit(study, undisturbed, tmp_path):
    study[:120].to_csv(data := tmp_path / "study.csv", index=False)
    arguments = [data, "--model", MODELS[0], "--cores", 1, "--out", tmp_path / "out"]
    assert (
        "Share of simulated" in CliRunner().invoke(main, ["recover", *map(str, arguments)]).stdout
    )
    true = hbci.load(tmp_path / "out").parameters.true
    assert true.tolist() == undisturbed[MODELS[0]].parameters.value[: len(true)].tolist()
