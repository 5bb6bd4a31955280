from submission_kit import progress


def test_the_time_left_does_not_count_the_start_up(monkeypatch, capsys):
    clock = iter([600, 631])
    monkeypatch.setattr(progress.time, "monotonic", lambda: next(clock))
    with progress.progress("Embedding", 100) as advance:
        advance(1)
        advance(31)
    monkeypatch.undo()
    assert capsys.readouterr().err == "Embedding: 32 of 100, 68 s left\n"
