"""Whether captions name one modality and one part of the body, and the same as their references.

    python -m benchmarks.sense PREDICTIONS REFERENCES

mixed     the captions that name two modalities, or the head and another region
modality  of the images whose reference names one modality, those whose caption names just that one
region    the same for the head, chest, abdomen and limbs

The terms below are model-labelled and incomplete. They are a yardstick: no captioner may use them.
"""

import argparse
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from evaluator import read_captions

# A term that ends in * may go on with further letters.
MODALITIES = {
    "CT": "ct, cta, cbct, cect, hrct, mdct, computed tomograph*, computerized tomograph*, "
    "computerised tomograph*, computer tomograph*, computed axial tomograph*",
    "MR": "mr, mri, mra, mrcp, magnetic resonance, dwi, flair, gadolinium, t1w, t2w, t1wi, t2wi, "
    "t1 w, t2 w, t1 wi, t2 wi, t1 weighted, t2 weighted",
    "ultrasound": "doppler, echocardiogra*, sonogra*, ultraso*",
    "radiograph": "cxr, orthopantomogra*, radiograph, radiographs, radiography, x ray, x rays, "
    "xray, xrays",
}
REGIONS = {
    "head": "brain, cerebell*, cerebr*, cranial, intracranial, frontal lobe*, occipital lobe*, "
    "parietal lobe*, temporal lobe*, lateral ventricle*, mandib*, maxill*, orbit, orbital, orbits, "
    "pituitary, pons, posterior fossa, putamen, sella, sellar, suprasellar, skull, thalam*, "
    "white matter",
    "chest": "atrial, atrium, cardiac, chest, coronary, heart, lung, lungs, mediastin*, "
    "pericardi*, pleura, pleural, pulmonary, thorax",
    "abdomen": "abdom*, adrenal, bladder, bowel, colon, gallbladder, gastric, hepatic, kidney*, "
    "liver, mesenter*, ovar*, pancrea*, pelvic, renal, spleen, splenic, stomach, uterine, uterus",
    "limbs": "ankle, elbow, femur, foot, forearm, hand, hip, humer*, knee, patella*, shoulder, "
    "thigh, tibia*, wrist",
}


def named(text: str, table: Mapping[str, str]) -> set[str]:
    words = " ".join(re.findall(r"\w+", text.lower()))
    return {
        name
        for name, terms in table.items()
        if re.search(rf"\b({terms.replace(', ', '|').replace('*', '[a-z]*')})\b", words)
    }


def is_mixed(text: str) -> bool:
    return len(named(text, MODALITIES)) > 1 or named(text, REGIONS) > {"head"}


def sense(captions: Sequence[str], references: Sequence[str]) -> dict[str, float]:
    """The three figures, in per cent."""

    def agreement(table: Mapping[str, str]) -> list[bool]:
        wanted = (named(reference, table) for reference in references)
        pairs = zip(captions, wanted, strict=True)
        return [named(caption, table) == names for caption, names in pairs if len(names) == 1]

    outcomes = {
        "mixed": list(map(is_mixed, captions)),
        "modality": agreement(MODALITIES),
        "region": agreement(REGIONS),
    }
    return {name: 100 * float(np.mean(values)) for name, values in outcomes.items()}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("predictions", type=Path)
    parser.add_argument("references", type=Path)
    options = parser.parse_args()
    captions, references = read_captions(options.predictions), read_captions(options.references)
    figures = sense([captions[image] for image in references], list(references.values()))
    print(", ".join(f"{name} {value:.1f}" for name, value in figures.items()))


if __name__ == "__main__":
    main()
