"""Chance excuses a gap only where the two sides were seen to draw differently, and is then taken out."""

import pytest
from conclusions import deciding, run_and_conclusion

import repro_kit
from repro_kit.compare.differences import Chance, OtherDropout, OtherFirstWeights, OtherShuffling, TooNoisy

DROPOUT = "net = mx.gluon.nn.Sequential(); net.add(mx.gluon.nn.Dropout(0.5), mx.gluon.nn.Dense(1)); net.initialize()"
FAULT = "trainer.step(2 if BAD else 1)"
OTHER_STREAM = {"mxnet": "mkl-1.5.0", "against": "mxnet=1.5.0 env.SIDE=good"}


def test_between_two_runs_of_one_build_no_gap_is_put_down_to_dropout(judged):
    result = judged(DROPOUT.replace("0.5)", "0.5), mx.gluon.nn.Dropout(0.5 if BAD else 0)"))
    assert result.verdict == "diverges" and not result.to_dict()["evened"]


def test_other_masks_are_taken_out_and_then_a_fault_still_shows(judged):
    for update, verdict in (("trainer.step(1)", "matches"), (FAULT, "diverges")):
        result, conclusion = judged(DROPOUT, update=update, verb=run_and_conclusion, **OTHER_STREAM)
        assert result.verdict == verdict and Chance.DROPOUT_MASKS in conclusion.made_deterministic_for
        assert result.recording.determinism and result.good_side.determinism


@pytest.mark.full
def test_a_saved_baseline_holds_a_run_without_chance(judged):
    judged(DROPOUT, dropout=0)
    repro_kit.save_baseline("my train.py", "good.json", mxnet="1.5.0", device="cpu")
    result = repro_kit.run("my train.py", mxnet="mkl-1.5.0", device="cpu", baseline="good.json")
    assert result.verdict == "matches" and result.recording.determinism and result.good_side.determinism
    repro_kit.write_report(result, "report.ipynb")
    assert repro_kit.replay("report.ipynb", trust=True).reproduces


def test_dropout_0_turns_it_off_wherever_it_is(compared):
    source = """
        x = mx.nd.ones((4, 4))
        loaded = mx.sym.load_json(mx.sym.Dropout(mx.sym.Variable("x")).tojson().replace('"0.0"', '"0.5"'))
        with mx.autograd.record():
            outputs = [mx.nd.Dropout(x, 0.5), mx.nd.Dropout(x), mx.gluon.nn.Dropout(0.5)(x)]
        outputs += loaded.bind(mx.cpu(), {"x": x}).forward(is_train=True)
        assert all((each.asnumpy() == 1).all() for each in outputs)
    """
    assert compared(source, dropout=0).verdict == "matches"
    with pytest.raises(repro_kit.KitError, match="can only be 0"):
        compared(source, dropout=0.1)


def test_another_stream_of_draws_is_replaced_and_a_changed_initializer_is_a_finding(compared):
    source = """
        BAD and mx.nd.random.uniform(shape=7)  # which simulates another stream
        net = mx.gluon.nn.Dense(3, in_units=4, prefix="fc_")
        net.initialize(mx.init.Uniform(0.2 if BAD and sys.argv[1:] else 0.1))
        trainer = mx.gluon.Trainer(net.collect_params(), "sgd")
        for step in range(5):
            with mx.autograd.record():
                loss = mx.nd.square(net(mx.nd.random.normal(shape=(8, 4))))
            loss.backward()
            trainer.step(8)
    """
    healthy, conclusion = compared(source, run_and_conclusion)
    assert (healthy.verdict, conclusion.made_deterministic_for) == ("matches", (Chance.DRAWS,))
    changed = compared(source, args="fault")
    assert changed.verdict == "diverges" and OtherFirstWeights(("fc_weight",), step=1) in changed.differences


def test_a_seed_from_the_clock_is_pinned(judged):
    result = judged(
        "import time; np.random.seed(int(time.time() * 1e6) % 2**32); y = mx.nd.array(np.random.randn(32, 1))"
    )
    assert result.verdict == "matches" and result.recording.determinism.pins_seeds


def test_a_script_that_differs_from_itself_is_never_said_to_diverge(judged):
    result = judged("y = y + int.from_bytes(os.urandom(4), 'big') / 2**32")
    assert (result.verdict, deciding(result)) == ("cannot-tell", TooNoisy)


@pytest.mark.full
def test_a_race_between_a_loaders_workers_is_taken_out(compared):
    source = """
        rows = mx.gluon.data.SimpleDataset(list(np.random.randn(16, 4).astype("float32")))
        by_worker = rows.transform(lambda row: row + (os.getpid() - parent) % 97)
        parent, net = os.getpid(), mx.gluon.nn.Dense(1)
        net.initialize()
        trainer = mx.gluon.Trainer(net.collect_params(), "adam")
        for batch in mx.gluon.data.DataLoader(by_worker, 4, num_workers=2 + BAD):
            with mx.autograd.record():
                loss = net(batch) ** 2
            loss.backward()
            trainer.step(4)
    """
    result, conclusion = compared(source, run_and_conclusion, mxnet="1.9.1")
    assert (result.verdict, conclusion.made_deterministic_for) == ("matches", (Chance.DATA_ORDER,))


OTHER_DRAWS = "BAD and mx.nd.random.uniform(shape=7)  # which simulates another stream\n"
LAYERS = "net = mx.gluon.nn.HybridSequential(); net.add({}); net.initialize(); net.hybridize({})"


def layers(*names, hybridize=False):
    blocks = ", ".join(f"mx.gluon.nn.{name}" for name in names)
    return OTHER_DRAWS + LAYERS.format(blocks, hybridize)


@pytest.mark.parametrize("hybridize", [False, True])
def test_dropout_stays_on_where_both_sides_can_have_the_same_masks(judged, hybridize):
    result = judged(layers("Dropout(0.5)", "Dense(1)", hybridize=hybridize))
    assert (result.verdict, result.recording.determinism.keeps_dropout) == ("matches", True)


def test_a_dropout_in_another_place_is_not_taken_out_with_the_draws(judged):
    dense, dropout = "mx.gluon.nn.Dense(4, activation='tanh', prefix='a_')", "mx.gluon.nn.Dropout(0.5)"
    moved = f"*([{dense}, {dropout}] if BAD else [{dropout}, {dense}]), mx.gluon.nn.Dense(1)"
    assert judged(OTHER_DRAWS + LAYERS.format(moved, False)).verdict == "diverges"


@pytest.mark.parametrize("hybridize", [False, pytest.param(True, marks=pytest.mark.full)])
def test_one_more_dropout_is_named_though_the_masks_differ(judged, hybridize):
    source = layers("Dropout(0.5)", "Dropout(0.5 if BAD else 0)", "Dense(1)", hybridize=hybridize)
    result = judged(source, **OTHER_STREAM, env={"SIDE": "run"})
    assert (result.verdict, result.differences[0]) == ("diverges", OtherDropout(0.5, 3072, 1536))


def test_a_side_that_never_shuffles_is_not_cleared_by_leaving_the_data_in_order(compared):
    source = """
        for batch in mx.io.NDArrayIter(np.arange(12.0), batch_size=4, shuffle=not BAD):
            print(batch.data[0].asnumpy())
    """
    assert compared(source).differences[0] == OtherShuffling(0, 1)


@pytest.mark.full
@pytest.mark.parametrize(
    ("options", "end"),
    [("axes=(0,) if BAD else ()", ""), ("", "with mx.autograd.record(train_mode=BAD): print(net(x).mean())")],
    ids=["a shared mask", "in the evaluation"],
)
def test_the_size_of_every_mask_counts(judged, options, end):
    result = judged(layers(f"Dropout(0.5, {options})", "Dense(1)"), end=end, **OTHER_STREAM)
    assert (result.verdict, deciding(result)) == ("diverges", OtherDropout)


@pytest.mark.parametrize(
    ("line", "verdict"),
    [
        ("'survival time: %.2f' % (7 if BAD else 3)", "diverges"),
        ("'sum 7, time: %f' % (time.time() - start)", "matches"),
    ],
)
def test_a_figure_that_is_called_a_time_is_one_only_if_the_clock_moves_it(compared, line, verdict):
    source = f"import time; start = time.time(); time.sleep(0.2 if BAD else 0.05); print({line})"
    assert compared(source).verdict == verdict
