"""What version 2 kept in its notes, and later batches need, becomes fields."""

from fourfold.storage.settings import from_version_2


def note(code, **values):
    return {"record": "Fact", "code": code, "numbers": {"pairs": [*map(list, values.items())]}}


def layout(*notes, scores=("sure",)):
    models = [{"record": "ModelColumns", "score": score} for score in scores]
    return from_version_2({"record": "Layout", "models": models, "notes": list(notes)})


def test_each_score_keeps_what_it_proved_to_be():
    notes = note("confidence", column="sure"), note("left-out:grade", column="right")
    models = layout(*notes, scores=("sure", "p", None))["models"]
    assert [model["score_meaning"] for model in models] == ["confidence", "probability", "grade"]


def test_shapes_keep_their_reading():
    shaped = layout(note("one-hot", column="y"), note("items", masks=False, axis=1))
    assert (shaped["class_axis"], shaped["one_hot"]) == (1, True)
    assert (layout()["class_axis"], layout()["one_hot"]) == (None, False)


def test_notes_become_sentences():
    notes = layout(note("unused", columns=["a", "b\x1b"]), note("remark", text="As {said}."))[
        "notes"
    ]
    assert notes == ["Not used: a and b\\x1b.", "As {said}."]
