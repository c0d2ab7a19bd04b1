import base64

import pytest

from tokenpace.measure.workloads.datasets import images

PNG, GIF = b"\x89PNG\r\n\x1a\n....", b"GIF89a...."


def naming(*paths):
    return [{"prompt": "SECRET", "image_path": path} for path in paths]


def inline(encoded, role="user"):
    part = {"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{encoded}"}}
    return {"messages": [{"role": role, "content": [part]}]}


def images_of(dataset):
    return [image for row in dataset.rows for one in row.messages for image in one.images]


@pytest.mark.parametrize(
    ("content", "kind"),
    [(PNG, "png"), (GIF, "gif"), (b"\xff\xd8\xff\xe0", "jpeg"), (b"RIFF\n\0\0\0WEBP", "webp")],
)
def test_the_type_comes_from_the_content_in_a_file_and_in_a_url(load, tmp_path, content, kind):
    (tmp_path / "a.jpg").write_bytes(content)
    encoded = base64.b64encode(content).decode()
    from_file, from_url = load([{"prompt": "", "image_path": "a.jpg"}]), load([inline(encoded)])
    assert [image.url for image in images_of(from_file)] == [f"data:image/{kind};base64,{encoded}"]
    assert (from_file.rows, from_file.digest) == (from_url.rows, from_url.digest)


def test_a_path_starts_beside_the_dataset_then_in_the_working_directory(
    load, tmp_path, monkeypatch
):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    for name, content in {"a.png": PNG, "work/a.png": GIF, "work/b.png": GIF}.items():
        (tmp_path / name).write_bytes(content)
    dataset = load(naming("a.png", "b.png", "work\\b.png"))
    assert [image.media_type[6:] for image in images_of(dataset)] == ["png", "gif", "gif"]
    assert dataset.duplicates == 1
    assert load(naming("a.png")).digest != load(naming("b.png")).digest


def test_an_image_is_held_and_counted_once(load, refusal, tmp_path, monkeypatch):
    monkeypatch.setattr(images, "MAX_TOTAL_BYTES", 1_500_000)
    for name in ("a.png", "b.png"):
        (tmp_path / name).write_bytes(PNG + bytes(1_000_000))
    first, second = images_of(load(naming("a.png", "./a.png")))
    assert first is second
    assert "line 2: with its images" in refusal(naming("a.png", "b.png"))


def test_an_image_outside_a_user_turn_drops_the_row(load):
    entry = inline(base64.b64encode(PNG).decode(), "system")
    entry["messages"].append({"role": "user", "content": "Hi"})
    assert load([entry, "Hi"]).dropped == {"image outside a user turn": 1}


def test_a_bad_image_stops_the_file(refusal, tmp_path):
    (tmp_path / "folder.png").mkdir()
    (tmp_path / "text.png").write_text("Not found")
    with (tmp_path / "huge.png").open("wb") as file:
        file.truncate(20_000_001)
    assert "line 1: the image 'gone.png' was not found" in refusal(naming("gone.png"))
    assert "was not found" in refusal(naming("folder.png"))
    assert "is not PNG" in refusal(naming("text.png"))
    assert "limit of 20 MB" in refusal(naming("huge.png"))
    assert "not valid base64" in refusal([inline("SECRET!")])
    for impossible in ("a\0b", "\ud83d.png", "SECRET " * 1_000):
        assert "path" in refusal(naming(impossible))
