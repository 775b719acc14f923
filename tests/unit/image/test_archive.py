import gzip
import hashlib
import io
import json
import os
import tarfile

import pytest

from muster.image.contents import installed_dependencies
from muster.image.errors import ImageError
from muster.image.oci import Layer, checked_name, write_archive


def packed(folder, *, mode=0o755, modified=1):
    program = folder / "root/bin/game"
    program.parent.mkdir(parents=True)
    program.write_text("play")
    program.chmod(mode)
    os.utime(program, (modified, modified))
    layer = Layer(folder / "layer")
    layer.pack(folder / "root")
    return layer


def test_every_reference_in_an_archive_leads_to_its_bytes(tmp_path):
    digest = write_archive(tmp_path / "a.tar", "example.com/arena:1", [packed(tmp_path)], {"User": "7"})
    with tarfile.open(tmp_path / "a.tar") as archive:
        files = {entry.name: archive.extractfile(entry).read() for entry in archive}

    def follow(descriptor):
        content = files["blobs/" + descriptor["digest"].replace(":", "/")]
        assert descriptor["digest"] == f"sha256:{hashlib.sha256(content).hexdigest()}"
        assert descriptor["size"] == len(content)
        return content

    [entry] = json.loads(files["index.json"])["manifests"]
    assert (entry["digest"], entry["annotations"]["io.containerd.image.name"]) == (digest, "example.com/arena:1")
    manifest = json.loads(follow(entry))
    config = json.loads(follow(manifest["config"]))
    plain = gzip.decompress(follow(manifest["layers"][0]))
    assert config["config"] == {"User": "7"}
    assert config["rootfs"]["diff_ids"] == [f"sha256:{hashlib.sha256(plain).hexdigest()}"]
    with tarfile.open(fileobj=io.BytesIO(plain)) as layer:
        assert layer.extractfile("bin/game").read() == b"play"
    [for_docker] = json.loads(files["manifest.json"])
    assert {for_docker["Config"], *for_docker["Layers"]} < files.keys()


def test_a_layer_keeps_no_trace_of_time_or_umask(tmp_path):
    assert packed(tmp_path / "a").digests == packed(tmp_path / "b", mode=0o700, modified=9).digests
    assert packed(tmp_path / "c").digests != packed(tmp_path / "d", mode=0o644).digests


@pytest.mark.parametrize("name", ["example.com/muster:1", "localhost/a/b-c:v1.2_3", "example.com:5000/muster:Next"])
def test_a_full_name_is_accepted(name):
    assert checked_name(name) == name


@pytest.mark.parametrize(
    "name", ["muster:1", "team/muster:1", "example.com/muster", "example.com/Muster:1", f"example.com/{'a' * 300}:1"]
)
def test_a_name_that_a_kubelet_would_not_find_is_refused(name):
    with pytest.raises(ImageError, match=r"--tag: .*HOST/PATH:TAG"):
        checked_name(name)


def test_the_image_gets_the_services_libraries_and_no_extras():
    names = {pin.partition("==")[0].lower() for pin in installed_dependencies()}
    assert {"aiohttp", "multidict", "grpclib", "h2"} <= names
    assert not names & {"ansible-core", "kubernetes", "locust", "py-rattler"}
