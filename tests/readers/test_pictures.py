import hashlib
import re
import shutil
import struct
from functools import partial

import numpy as np
import pytest
import transformers
from PIL import ExifTags, Image
from tiny_model import save_tiny_model, with_processor

from camdot.client.data.embedding.pictures import PictureEmbedder
from camdot.client.data.reading import read
from camdot.common.errors import DataError

FORMAT_1_FILES = ("config.json", "preprocessor_config.json", "model.safetensors")
GREYS = np.random.default_rng(0).integers(0, 256, (30, 40), np.uint8)
GREYS[:10] = 255
PICTURE = Image.fromarray(GREYS).convert("RGB")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("model"))


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "site").mkdir()
    return tmp_path / "site"


@pytest.fixture
def embed(site, model):
    return partial(read, site, embedder=model)


def save(site, name, picture=PICTURE, **options):
    (site / name).parent.mkdir(parents=True, exist_ok=True)
    picture.save(site / name, **options)


def test_folders_are_classes_and_stray_files_are_left_out(site, embed):
    for name in ("cat/1.JPG", "dog/more/2.png", "3.png", ".thumbnails/4.png"):
        save(site, name)
    (site / "cat" / "Thumbs.db").write_text("x")
    (site / "cat" / "._1.JPG").write_text("x")
    (site / "dog" / "loop").symlink_to(site)
    dataset = embed()
    assert dict(zip(dataset.ids, dataset.labels, strict=True)) == {
        "3.png": "",
        "cat/1.JPG": "cat",
        "dog/more/2.png": "dog",
    }
    assert "left out, as not pictures: 'cat/Thumbs.db'" in dataset.notes


def test_a_picture_gets_one_row_however_it_is_stored(site, embed):
    save(site, "a.png")
    save(site, "grey.png", Image.fromarray(GREYS))
    save(site, "deep.png", Image.fromarray(GREYS.astype(np.uint16) * 16))
    clear = np.where(GREYS == 255, 0, 255).astype(np.uint8)
    save(site, "transparent.png", Image.fromarray(np.dstack([GREYS & clear, clear])))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    save(site, "turned.png", PICTURE.rotate(90, expand=True), exif=exif)
    save(site, "z-another.png", PICTURE.rotate(90, expand=True))
    dataset = embed()
    distances = np.abs(dataset.numbers - dataset.numbers[0]).max(axis=1)
    assert distances[:-1].max() < 0.02 < distances[-1]
    assert dataset.labels is None


def test_only_new_content_is_embedded(site, embed):
    for number in range(11):
        save(site, f"{number:02}.png", PICTURE.rotate(number * 9))
    first = embed()
    assert "11 new" in first.notes[-1]
    (site / "00.png").rename(site / "000.png")
    save(site, "10.png", PICTURE.rotate(200))
    second = embed()
    assert ": 1 new" in second.notes[-1]
    assert (first.numbers == second.numbers).all(axis=1).tolist() == [True] * 10 + [False]


def test_a_damaged_cache_changes_no_result(site, embed):
    save(site, "a.png")
    first = embed()
    next((site.parent / "cache").rglob("*.sqlite")).write_text("not a database" * 100)
    second = embed()
    np.testing.assert_array_equal(first.numbers, second.numbers)
    assert "cannot be used" in second.warnings[0]


def test_a_model_is_known_by_its_content(site, embed, model, tmp_path):
    save(site, "a.png")
    first, copy = embed(), embed(embedder=str(shutil.copytree(model, tmp_path / "copy")))
    other = embed(embedder=save_tiny_model(tmp_path / "other", seed=1))
    assert first.embedder_digest == copy.embedder_digest != other.embedder_digest
    assert not np.allclose(first.numbers, other.numbers)


def test_bad_pictures_are_named(site, embed):
    with pytest.raises(DataError, match="holds no pictures"):
        embed()
    save(site, "cat/cut.jpg")
    content = (site / "cat/cut.jpg").read_bytes()
    for damaged in (content[:-200], b"<html>"):
        (site / "cat/cut.jpg").write_bytes(damaged)
        with pytest.raises(DataError, match=r"'cat/cut\.jpg' cannot be read"):
            embed()
    for side in (13_200, 60_000):
        size = struct.pack(">2H", 30, 40), struct.pack(">2H", side, side)
        (site / "cat/cut.jpg").write_bytes(content.replace(*size, 1))
        with pytest.raises(DataError, match=r"'cat/cut\.jpg' has more than the limit .* pixels"):
            embed()


def test_train_and_test_folders_are_not_classes(site, embed):
    save(site, "train/cat/1.png")
    save(site, "test/cat/2.png")
    with pytest.raises(DataError, match="classes seem to be inside 'test', 'train'"):
        embed(labelled=True)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"do_normalize": False},
        {"do_center_crop": False, "size": {"height": 42, "width": 42}},
        {"image_mean": [0.1, 0.2, 0.3], "image_std": [0.3, 0.2, 0.1]},
    ],
    ids=str,
)
def test_a_picture_is_prepared_as_the_models_settings_say(site, tmp_path, settings):
    save(site, "a.png")
    folder = save_tiny_model(tmp_path / "own", **settings)
    inputs = transformers.BitImageProcessorPil.from_pretrained(folder)(PICTURE, return_tensors="pt")
    expected = transformers.AutoModel.from_pretrained(folder)(**inputs).pooler_output.detach()
    np.testing.assert_allclose(read(site, embedder=folder).numbers, expected, atol=0.06)


def test_a_model_that_masks_at_random_or_gives_no_vector_is_refused(site, tmp_path):
    save(site, "a.png")
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    masking = transformers.ViTMAEConfig(image_size=28, patch_size=7, initializer_range=0.2, **sizes)
    segmenting = transformers.SegformerConfig(depths=[1] * 4, sr_ratios=[1] * 4)
    for config, message in ((masking, "two embeddings"), (segmenting, "no meaningful vector")):
        transformers.AutoModel.from_config(config).save_pretrained(folder := tmp_path / message)
        with pytest.raises(DataError, match=f"gives {message}"):
            read(site, embedder=with_processor(folder))


def test_a_model_of_format_1_gets_its_old_features_and_the_revision_is_recorded(real_data, site):
    folder = real_data / "office-caltech"
    for picture in sorted((folder / "images/webcam/backpack").iterdir())[:4]:
        shutil.copy(picture, site)
    today, theirs = read(site), np.load(folder / "dinov2-small/webcam.npz")["X"][:4]
    assert re.fullmatch("facebook/dinov2-small@[0-9a-f]{40}", today.embedder)
    np.testing.assert_array_equal(read(site, embedder=today.embedder).numbers, today.numbers)

    files = [PictureEmbedder(today.embedder, site).folder / name for name in FORMAT_1_FILES]
    digests = b"".join(hashlib.sha256(file.read_bytes()).digest() for file in files)
    digest = hashlib.sha256(b"whole picture, upright, on white, bicubic; pooled output" + digests)
    old = read(site, embedder_digest=digest.hexdigest())
    assert old.embedder_digest == digest.hexdigest() != today.embedder_digest
    assert np.linalg.norm(old.numbers - theirs) < 0.05 * np.linalg.norm(theirs)
