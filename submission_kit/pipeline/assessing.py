"""Going: `assessment.assess` takes its place."""

from evaluator.comparison.controls import shuffled_score, verbatim_share
from evaluator.formats.caption_files import read_captions
from evaluator.results.record import Controls, ConventionRecord, Record, Result
from evaluator.scoring import score


def assess(result: Result, metrics) -> Record:  # type: ignore[no-untyped-def]
    record, files, metric = result.record, result.files, metrics[0]
    known = [split for split in record.outputs if files.references(split).exists()]
    record.main_score = metric.main
    record.reported_split = next((split for split in ("val", "test") if split in known), "dev")
    training = list(read_captions(files.references("train")).values())
    for split in known:
        truth, ours = (
            read_captions(files.references(split)),
            read_captions(files.predictions(split)),
        )

        def both(text, split=split, truth=truth, ours=ours):  # type: ignore[no-untyped-def]
            options = {"training": training, "meteor": False, "edition": record.dataset.edition}
            return [
                score(p, truth, record.metric, text, **options)
                for p in (ours, files.constant(split))
            ]

        own, blind = both(record.text)
        record.scores[split], record.signatures[split] = dict(own.values), own.signature
        shuffled = shuffled_score(ours, truth, record.metric, record.text)
        record.controls[split] = Controls(
            blind.values, shuffled, verbatim_share(truth.values(), training)
        )
        for name in metric.conventions if split == record.reported_split else ():
            own, blind = both(name)
            record.conventions[name] = ConventionRecord(own.values, blind.values, own.signature)
    return record
