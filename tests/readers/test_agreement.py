import numpy as np
import pytest
from clinics import clinic

from camdot.client.data.reading import read
from camdot.client.features.differences import find_differences
from camdot.client.features.matching import agree_schema, check_match
from camdot.client.privacy.contribution import contribute
from camdot.client.privacy.policy import Policy
from camdot.common.errors import DataError

TARGET, A, B = (clinic(seed) for seed in range(3))


def agree(target=TARGET, a=A, b=B, label=None):
    datasets = {"t": target, "a": a, "b": b}
    profiles = {
        site: contribute(read(data, label=label), Policy(), as_source=site != "t").profile
        for site, data in datasets.items()
    }
    sources = {site: profiles[site] for site in "ab"}
    for source in sources.values():
        check_match(source, profiles["t"])
    schema = agree_schema(profiles["t"], sources)
    return schema, find_differences(schema, "t", profiles).warnings


def arranged(schema, data):
    dataset = read(data)
    schema.check(dataset)
    return schema.arrange(dataset, slice(None))


def without_header(frame, path):
    frame.drop(columns="id").to_csv(path, header=False, index=False)
    return path


def test_spelling_and_order_make_no_difference():
    respelled = B.iloc[:, ::-1].assign(ward=B.ward.str.upper().str.replace(" ", "_"))
    respelled = respelled.assign(label=" " + B.label.str.title())
    respelled = respelled.rename(columns={"body weight": "Body_Weight ", "ward": "WARD"})
    schema, warnings = agree(b=respelled)
    assert (schema, warnings) == (agree()[0], [])
    np.testing.assert_array_equal(arranged(schema, respelled), arranged(schema, B))
    assert list(schema.class_numbers(read(respelled).labels)[:3]) == [0, 1, 1]


def test_one_and_one_point_zero_are_one_class():
    schema, warnings = agree(
        a=A.assign(label=A.smoker), b=B.assign(label=B.smoker.map("{:.1f}".format))
    )
    assert (schema.classes, warnings) == (("0", "1"), [])


def test_yes_and_no_match_one_and_zero():
    worded = B.assign(smoker=B.smoker.map({0: "No", 1: "yes"}))
    schema, warnings = agree(b=worded)
    assert (schema.categories["smoker"], warnings) == (("0", "1"), [])
    np.testing.assert_array_equal(arranged(schema, worded), arranged(schema, B))


@pytest.mark.parametrize(
    ("sites", "warning"),
    [
        ({"b": B.drop(columns="age")}, "site 'b', column 'age': absent"),
        ({"b": B.assign(ward=None)}, "site 'b', column 'ward': empty"),
        ({"b": B.assign(height=B.age)}, "site 'b', column 'height': left out, as the target lacks"),
        ({"target": TARGET.assign(height=B.age)}, "site 't', column 'height': left out, as no"),
        ({"target": TARGET.assign(age=None)}, "site 't', column 'age': left out, as it is empty"),
        ({"b": B.assign(marker=0)}, "site 'b', column 'marker': constant"),
        (
            {"b": B.assign(**{"body weight": B["body weight"] * 2.2})},
            "site 'b', column 'body weight': in another unit? About 2.2 times",
        ),
        (
            {"target": TARGET.assign(marker=TARGET.marker / 1000)},
            "site 't', column 'marker': in another unit? About 0.001 times",
        ),
        ({"b": B.assign(ward=B.ward.str[0])}, "site 'b', column 'ward': its values ('E', 'W')"),
        (
            {"b": B.assign(label=B.label.replace("ill", "sick"))},
            "'ill' only at site 'a'; 'sick' only at site 'b'",
        ),
    ],
)
def test_a_difference_gets_one_warning_that_names_its_place(sites, warning):
    (found,) = agree(**sites)[1]
    assert warning in found


@pytest.mark.parametrize(
    ("sites", "message"),
    [
        (
            {"b": B.assign(smoker=B.ward)},
            "'smoker' holds text .* at this source and numbers at the target",
        ),
        ({"b": B.add_prefix("my ").assign(label=B.label)}, "shares no column name"),
        ({"b": (np.eye(90)[:, :5], B.label)}, "bare matrix and one has text columns: 'ward'"),
        (
            {"target": TARGET.iloc[:, [0, 1, 2, 3, 4, 5, 7, 6]], "label": 8},
            "'smoker' is the label at the target but a feature at site 'a'",
        ),
    ],
)
def test_what_is_ambiguous_is_refused(sites, message):
    with pytest.raises(DataError, match=message):
        agree(**sites)


def test_names_and_another_sites_id_are_not_features():
    def extended(frame, line):
        frame = frame.assign(remark="Dr " + frame.id).drop(columns="id")
        frame.insert(0, "line", line)
        return frame

    schema, _ = agree(extended(TARGET, A.age), extended(A, B.age), extended(B, B.index))
    assert schema == agree()[0]


def test_a_source_tells_no_rare_value():
    planted = B.assign(
        ward=B.ward.mask(B.index < 9, "Isolation"), smoker=B.smoker.mask(B.index < 9, 7)
    )
    profile = contribute(read(planted), Policy(), as_source=True).profile
    assert list(profile.shares("ward")) == ["East wing", "West wing"]
    assert list(profile.shares("smoker")) == ["0", "1"]


def test_tables_without_a_header_are_never_shifted(tmp_path):
    def label_first(frame):
        return frame[["label", *frame.columns[:-1]]]

    t, a, b = (
        without_header(label_first(frame), tmp_path / f"{name}.csv")
        for name, frame in zip("tab", (TARGET, A, B), strict=True)
    )
    unlabelled = without_header(TARGET.drop(columns="label"), tmp_path / "unlabelled.csv")
    schema, _ = agree(t, a, b, label=1)
    np.testing.assert_array_equal(arranged(schema, t), arranged(schema, unlabelled))
    assert arranged(schema, t)[0, 0] == TARGET["body weight"][0]
    with pytest.raises(DataError, match="empty column in the label's place"):
        agree(unlabelled, a, b, label=1)
    with pytest.raises(DataError, match="the target has a header and it has none"):
        agree(label_first(TARGET), a, b, label=1)
    with pytest.raises(DataError, match="no header and 5 columns"):
        arranged(schema, without_header(TARGET.iloc[:, :-2], tmp_path / "short.csv"))


def test_new_rows_must_have_the_models_columns():
    schema, _ = agree()
    with pytest.raises(DataError, match="lacks columns that the model uses: 'age'"):
        arranged(schema, TARGET.drop(columns="age"))
    with pytest.raises(DataError, match="'age' should hold numbers, but has 'old'"):
        arranged(schema, TARGET[:1].assign(age="old"))
    with pytest.raises(DataError, match="needs column names"):
        arranged(schema, np.zeros((2, 5)))
