import io
import json
import re
import tarfile

import pytest

from evaluator.errors import InputError
from submission_kit.datasets.opening import open_dataset
from tests.datasets.downloads import unpack

REPORTS = [(number, f"Finding {number}.", 2) for number in range(1, 9)]
REPORTS += [(9, "One view.", 1), (10, "Three views.", 3), (11, "", 2), (12, "No image.", 0)]
MESH = {1: "Aorta, Thoracic/tortuous;Opacity/lung/left;Opacity/lung/right", 2: "No Indexing"}


def kaggle(folder):
    reports = "".join(f'{uid},"{MESH.get(uid, "normal")}",{text}\n' for uid, text, _ in REPORTS)
    views = "".join(
        f"{uid},{uid}_{view}.dcm.png,{'Frontal' if view == count - 1 else 'Lateral'}\n"
        for uid, _, count in REPORTS
        for view in range(count)
    )
    files = {
        "indiana_reports.csv": f"uid,MeSH,findings\n{reports}",
        "indiana_projections.csv": f"uid,filename,projection\n{views}",
    }
    return unpack(folder, files)


def open_i(folder):
    with tarfile.open(folder / "NLMCXR_reports.tgz", "w:gz") as archive:
        for uid, text, count in REPORTS:
            views = "".join(f'<parentImage id="CXR{uid}_{view}"/>' for view in range(count))
            findings = f'<Abstract><AbstractText Label="FINDINGS">{text}</AbstractText></Abstract>'
            terms = "".join(f"<major>{term}</major>" for term in MESH.get(uid, "normal").split(";"))
            body = f'<uId id="CXR{uid}"/>{findings}<MeSH>{terms}</MeSH>{views}'
            content = f"<eCitation>{body}</eCitation>".encode()
            member = tarfile.TarInfo(f"ecgen-radiology/{uid}.xml")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return folder


@pytest.mark.parametrize("form", [kaggle, open_i])
def test_iu_xray_studies_are_used_or_counted(tmp_path, form):
    dataset = open_dataset(form(tmp_path))
    assert [len(part) for part in (dataset.train, dataset.val, dataset.test)] == [7, 1, 2]
    found = {study.id: (study.caption, len(study.images)) for study in dataset.studies}
    assert found == {f"CXR{uid}": (text, count) for uid, text, count in REPORTS[:10]}
    assert dataset.holds_reports
    assert "not comparable" in dataset.notes[0]
    assert [note.rpartition(": ")[2] for note in dataset.notes[1:]] == ["no findings.", "no image."]


def test_kaggle_puts_the_frontal_view_first(tmp_path):
    studies = {study.id: study for study in open_dataset(kaggle(tmp_path)).studies}
    assert [image.name for image in studies["CXR1"].images] == ["1_1.dcm.png", "1_0.dcm.png"]


def test_kaggle_s_tables_as_a_spreadsheet_saves_them(tmp_path):
    clean = open_dataset(kaggle(tmp_path)).studies
    views = tmp_path / "indiana_projections.csv"
    resaved = re.sub(r"(?m)^(\d+),", r"\1.0,", views.read_text()).replace(",", "; ")
    views.write_text(f"Views\n\n{resaved}", "utf-16")
    assert open_dataset(tmp_path).studies == clean
    unpack(tmp_path, {"indiana_reports.csv": "uid,findings\n1,Clear, and normal.\n"})
    with pytest.raises(InputError, match="line 2: more cells"):
        open_dataset(tmp_path)


def r2gen(folder, **sets):
    annotation = {
        split: [{"id": f"CXR{n}_IM-1", "report": "Clear.", "image_path": [f"{n}.png"]} for n in ids]
        for split, ids in sets.items()
    }
    return unpack(folder, {"annotation.json": json.dumps(annotation)})


@pytest.mark.parametrize("form", [kaggle, open_i])
@pytest.mark.parametrize("beside_r2gen", [False, True])
def test_mesh_headings_are_concepts(tmp_path, form, beside_r2gen):
    if beside_r2gen:
        r2gen(tmp_path, train=[1, 2], test=[3])
    dataset = open_dataset(form(tmp_path))
    found = {study.id.partition("_")[0]: study.concepts for study in dataset.studies}
    assert [found[f"CXR{n}"] for n in (1, 2, 3)] == [("AORTA_THORACIC", "OPACITY"), None, ()]
    assert dataset.concept_names["AORTA_THORACIC"] == "Aorta, Thoracic"


def test_studies_under_an_unknown_key_are_counted(tmp_path):
    dataset = open_dataset(r2gen(tmp_path, train=[1], validation=[2], holdout=[3, 4]))
    assert (len(dataset.val), len(dataset.test)) == (1, 0)
    assert dataset.notes == ("2 studies left out: they are under 'holdout', which names no set.",)


def test_a_study_in_two_sets_is_refused(tmp_path):
    with pytest.raises(InputError, match="repeated id"):
        open_dataset(r2gen(tmp_path, train=[1, 2], test=[2]))
