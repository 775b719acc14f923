"""Every YAML reader refuses what would take it minutes to load."""

import pytest

from ansible_collections.muster.agones.plugins.module_utils import _documents as documents
from ansible_collections.muster.agones.plugins.module_utils._connection import kubeconfig
from ansible_collections.muster.agones.plugins.module_utils._install import apply
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError, MusterError
from muster.sidecar.stores import local


def chain(link, length):
    """Each anchor stands for `link`, in which @ is an alias of the anchor before."""
    links = (f"a{n}: &a{n} {link.replace('@', f'*a{n - 1}')}" for n in range(1, length))
    return "\n".join(["a0: &a0 {key: value}", *links])


def merging(count):
    return "<<: [" + ",".join(f"{{k{n}: a}}" for n in range(count)) + "]"


READERS = {
    "manifest": lambda file: documents.parse(file.read_text(), "src"),
    "kubeconfig": lambda file: kubeconfig.Kubeconfig.read([file]),
    "install": lambda file: apply.parse_manifests([file.read_text()]),
    "local sidecar": local._load,
}
COSTLY = {
    "merges that double": (chain("{<<: [@, @]}", 25), "200,000 values"),
    "aliases that double": (chain("[@, @]", 25), "200,000 values"),
    "a long chain of merges": (chain("{<<: @}", 5000), "64 levels"),
    "one map merged many times": (chain("{}", 1) + "\nb: {<<: [" + "*a0," * 90_000 + "]}", "200,000 values"),
    "a long text many times": (f"a: &a {'x' * 100_000}\nb: [{'*a,' * 100}]", "3 MiB"),
    "an anchor in itself": ("a: &a {<<: *a}", "contains itself"),
    "nesting": ("a: " + "[" * 500 + "]" * 500, "64 levels"),
    "a number in base 60": ("a: 1" + ":1" * 2000, "1,000 colons"),
    "directives": ("".join(f"%TAG !t{n}! x\n" for n in range(200)) + "---\na: 1", "100 %TAG"),
    "a long tag many times": (f"%TAG !t! {'x' * 10_000}\n---\n[{'!t!a 1,' * 100}]", "256 characters"),
}


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("case", COSTLY)
def test_costly_yaml_is_refused_with_its_limit(tmp_path, reader, case):
    text, limit = COSTLY[case]
    (file := tmp_path / "input.yml").write_text(text)
    with pytest.raises((InvalidError, MusterError), match=limit):
        READERS[reader](file)


def test_a_mapping_may_merge_a_thousand_others():
    assert len(documents.parse(merging(1000), "src")[0]) == 1000
    for text in (merging(60_000), "".join(f"<<: {{k{n}: a}}\n" for n in range(1001))):
        with pytest.raises(InvalidError, match="more than 1,000 mappings"):
            documents.parse(text, "src")


def test_own_keys_win_over_merged_ones_and_earlier_merges_over_later_ones():
    assert documents.parse("<<: [{a: x, b: x}, {b: z, c: z}]\na: own", "src") == [{"a": "own", "b": "x", "c": "z"}]
