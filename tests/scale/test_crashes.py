"""Kills, a full disk, a damaged cache and runs at the same time."""

import random
import signal
import time
from collections import Counter
from itertools import pairwise

import pytest

from evaluator.results.record import read_result

pytestmark = pytest.mark.slow

CHECKPOINT_SECONDS = 0.5
# The phase to kill in: its run, how many kills, and what slows it enough to be hit.
PHASES = {
    "embedding": ("cp4", 15, {"SECONDS_PER_IMAGE": 0.11}),
    "training": (
        "merge-lstm",
        15,
        {"CHECKPOINT_SECONDS": CHECKPOINT_SECONDS, "SECONDS_PER_DEV_BATCH": 2 * CHECKPOINT_SECONDS},
    ),
    "writing": ("cp4", 20, {}),
}


def redone_seconds(first, second):
    """The time that the killed attempt spent on what its rerun did again, pauses included.

    Its last piece of work is left out, as the kill may have come between that and its save.
    """
    again = {name for name, _ in second}
    return sum(end - start for (_, start), (name, end) in pairwise(first[:-1]) if name in again)


@pytest.mark.parametrize("phase", PHASES)
def test_a_rerun_after_a_kill_ends_as_if_never_stopped(new_kit, phase):
    run, kills, variables = PHASES[phase]
    whole = new_kit("whole")
    expected = whole.run(run, **variables)
    span = whole.diary("end")[0][1] - whole.diary(phase)[0][1]
    moments, attempt, worst = random.Random(phase), 0, 0.0
    while kills:
        kit = new_kit(attempt := attempt + 1)
        process = kit.start(run, **variables)
        while not kit.diary(phase) and process.poll() is None:
            time.sleep(0.002)
        time.sleep(moments.uniform(0, span))
        process.kill()
        notes = process.communicate()[1]
        assert process.returncode in (0, -signal.SIGKILL), notes
        if kit.diary("end"):
            continue
        kills -= 1
        if (kit.folder / "run/result.json").exists():
            assert kit.outputs() == expected
        before = kit.diary(phase)
        assert (
            kit.run(run, **variables | {"SECONDS_PER_IMAGE": 0, "SECONDS_PER_DEV_BATCH": 0})
            == expected
        )
        worst = max(worst, redone_seconds(before, kit.diary(phase)[len(before) :]))
    print(f"{phase}: at most {worst:.2f} s redone")
    assert worst <= (CHECKPOINT_SECONDS + 0.2 if phase == "training" else 5)


@pytest.mark.parametrize(
    ("run", "largest"),
    [("cp4", size) for size in (100, 3000, 20_000, 400_000)] + [("merge-lstm", 100_000)],
)
def test_a_full_disk_gives_a_message_and_spares_the_finished_result(new_kit, run, largest):
    kit = new_kit("kit")
    expected = kit.run(run)
    # A limit on the size of files fails a write halfway, as a full disk does. LSTM's goes further.
    cache = {} if run == "merge-lstm" else {"SUBMISSION_KIT_CACHE": kit.folder / "other"}
    full = {"LARGEST_FILE": largest, "DIARY": "/dev/null", "CHECKPOINT_SECONDS": 0.1} | cache
    process = kit.start(run, "--force", "--seed=1", **full)
    notes = process.communicate()[1]
    assert process.returncode == 1
    assert "Traceback" not in notes
    assert notes.splitlines()[-1].startswith("Error: ")
    assert kit.outputs() == expected
    assert read_result(kit.folder / "run").record.seed == 0
    assert kit.run(run, "--force", "--seed=1", **cache) == new_kit("fresh").run(run, "--seed=1")


@pytest.mark.parametrize("run", ["cp4", "merge-lstm"])
def test_a_cache_with_every_file_damaged_gives_the_same_result(new_kit, run):
    kit, places = new_kit("kit"), random.Random(0)
    expected = kit.run(run)
    for round_number in range(3):
        for path in (kit.folder / "cache").rglob("*"):
            if path.is_file() and (data := bytearray(path.read_bytes())):
                place = places.randrange(len(data))
                data[place] ^= 1
                path.write_bytes(data[:place] if round_number == 2 else data)
        assert kit.run(run, out=f"again{round_number}") == expected


@pytest.mark.parametrize("outs", [("run", "run"), ("one", "other")])
def test_two_runs_at_once_share_a_cache_or_a_folder(new_kit, outs):
    expected, kit = new_kit("alone").run("merge-lstm"), new_kit("together")
    slowly = {"SECONDS_PER_IMAGE": 0.02, "CHECKPOINT_SECONDS": 0.1}
    for process in [kit.start("merge-lstm", out=out, **slowly) for out in outs]:
        kit.finish(process)
    assert [kit.outputs(out) for out in outs] == [expected] * 2
    assert max(Counter(step for step, _ in kit.diary("training")).values()) <= len(set(outs))
