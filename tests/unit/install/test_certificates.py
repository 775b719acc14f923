import ssl
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import permutations

import pytest
from cryptography import x509 as library
from cryptography.hazmat.primitives import hashes

from ansible_collections.muster.agones.plugins.module_utils._connection import chains
from ansible_collections.muster.agones.plugins.module_utils._connection.tls import load_identity
from ansible_collections.muster.agones.plugins.module_utils._install import x509
from ansible_collections.muster.agones.plugins.module_utils._install.certificates.cert_manager import issuer_reference
from ansible_collections.muster.agones.plugins.module_utils._install.certificates.plan import Stored, plan
from ansible_collections.muster.agones.plugins.module_utils._install.certificates.sources import (
    issuers_problem,
    server_problem,
)
from ansible_collections.muster.agones.plugins.module_utils._install.certificates.trust import accepts
from ansible_collections.muster.agones.plugins.module_utils._install.certificates.wishes import Wishes, check
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from muster.allocator.expiry import Expiries
from muster.allocator.tls import Material, ReloadingTls, server_context
from tests.support.install.issuers import issued, project

NOW, DAY = datetime.now(UTC), timedelta(days=1)
WISHES = Wishes(
    "system",
    renew_before=30 * DAY,
    overlap=30 * DAY,
    api_names=["api.system.svc"],
    server_names=["localhost", "127.0.0.1"],
    authenticates_clients=True,
    client_namespaces=["games"],
)
AUTHORITY, SERVER = ("system", "muster-authority"), ("system", "allocator-tls")
ISSUERS, CLIENT = ("system", "allocator-client-ca"), ("games", "allocator-client.default")
API, ENDORSEMENTS = ("system", "muster-allocation-api-tls"), ("system", "muster-endorsements")


def run(before=None, now=NOW, **wishes):
    return (before or {}) | planned(before, now, **wishes).secrets


def planned(before=None, now=NOW, ca_bundle=b"", **wishes):
    stored = {key: Stored(data, True) for key, data in (before or {}).items()}
    return plan(stored, replace(WISHES, **wishes), now, ca_bundle)


def changed(before, after):
    return {key for key in after if after[key] != before.get(key)}


def connects(client_side, server_side):
    """A real handshake, in memory, with the allocator's own TLS settings."""
    pair, identity = client_side[CLIENT], server_side[SERVER]
    context = ssl.create_default_context(cadata=pair["ca.crt"].decode())
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    load_identity(context, pair["tls.crt"], pair["tls.key"])
    material = Material(identity["tls.crt"], identity["tls.key"], b"".join(server_side[ISSUERS].values()))
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = context.wrap_bio(down, up, server_hostname="localhost")
    server = server_context(material).wrap_bio(up, down, server_side=True)
    try:
        for side in (client, server, client):
            with suppress(ssl.SSLWantReadError):
                side.do_handshake()
        server.do_handshake()
    except ssl.SSLCertVerificationError:
        return False
    return True


def test_they_are_made_once():
    first = run()
    assert connects(first, first)
    assert not connects(first, run())
    assert run(first, NOW + 334 * DAY) == first


def test_they_are_renewed_before_they_end_and_the_earlier_ones_still_work():
    first = run(now=NOW - 340 * DAY)
    second = run(first)
    assert changed(first, second) == {SERVER, CLIENT, API}
    assert connects(first, second)
    assert connects(second, first)


def test_a_new_name_changes_only_the_allocators():
    first = run()
    assert changed(first, run(first, server_names=["localhost"])) == {SERVER}


def test_during_an_overlap_either_side_may_be_first():
    first = run()
    second = run(first, generation=2)
    third = run(second, generation=3)
    assert changed(first, second) == set(first) - {ENDORSEMENTS}
    assert all(connects(one, other) for one in (first, second, third) for other in (first, second, third))
    assert run(third, generation=3) == run(third, generation=1) == third


def test_an_overlap_ends_with_no_further_run():
    first = run(now=NOW - 40 * DAY)
    second = run(first, NOW - 31 * DAY, generation=2)
    only_the_pair_is_old = {CLIENT: first[CLIENT] | {"ca.crt": second[CLIENT]["ca.crt"]}}
    assert not connects(only_the_pair_is_old, second)
    assert connects(second, second)
    assert not run(second, generation=2)[AUTHORITY]["retired.crt"]


def test_without_an_overlap_the_old_authority_is_gone_at_once():
    first = run()
    second = run(first, generation=2, overlap=0 * DAY)
    assert not connects({CLIENT: first[CLIENT] | {"ca.crt": second[CLIENT]["ca.crt"]}}, second)


def test_the_authority_is_replaced_before_it_would_cut_a_certificate_short():
    first = run(run(now=NOW - 3300 * DAY), NOW - 100 * DAY)
    second = run(first)
    assert AUTHORITY in changed(first, second)
    assert connects(first, second)


def test_secrets_that_others_made_are_left_alone():
    theirs = {key: Stored({"tls.crt": b"theirs"}, ours=False) for key in (SERVER, CLIENT, ISSUERS)}
    wanted = plan(theirs, WISHES, NOW).secrets
    assert set(wanted) == {AUTHORITY, API, ISSUERS, ENDORSEMENTS}
    assert "tls.crt" not in wanted[ISSUERS]


@pytest.mark.parametrize(("damage", "words"), [({"version": b"2"}, "not from this"), ({"tls.key": b"?"}, "damaged")])
def test_an_unreadable_authority_is_never_replaced_unasked(damage, words):
    with pytest.raises(InvalidError, match=words):
        run({AUTHORITY: run()[AUTHORITY] | damage})


ISSUER = x509.authority("own")
GOOD, ENDED = (x509.issue(ISSUER, "allocator", ["localhost"], until) for until in (None, NOW - DAY))


@pytest.mark.parametrize(
    ("supplied", "words"),
    [
        ({"supplied_cert": b"files/tls.crt", "supplied_key": GOOD.key_pem}, "tls_cert: must be the text"),
        ({"supplied_key": GOOD.key_pem}, "tls_cert: must be the text"),
        ({"supplied_cert": GOOD.pem}, "tls_key"),
        ({"supplied_cert": GOOD.pem, "supplied_key": ENDED.key_pem}, "tls_key"),
        ({"supplied_cert": ENDED.pem, "supplied_key": ENDED.key_pem}, "tls_cert: expired"),
        ({"supplied_ca": ISSUER.pem}, "tls_ca"),
        ({"client_cas": [ISSUER.pem, GOOD.key_pem]}, r"client_cas\[1\]"),
        ({"sources": {"allocator-tls": "Not Valid"}}, "tls_secret: .* is not a name"),
        ({"sources": {"allocator-tls": "muster-authority"}}, "tls_secret: the role has its own use"),
        ({"sources": {API[1]: API[1]}}, "api_tls_secret: the role has its own use"),
        ({"sources": {SERVER[1]: "a"}, "supplied_cert": GOOD.pem, "supplied_key": GOOD.key_pem}, "tls_secret: cannot"),
        ({"sources": {ISSUERS[1]: "a"}}, "client_ca_secret: .* control_plane_client_pairs to false"),
        ({"api_ca_injected": True}, "api_ca_injected"),
    ],
)
def test_a_supplied_mistake_is_named(supplied, words):
    with pytest.raises(InvalidError, match=f"^control_plane_{words}"):
        check(replace(WISHES, **supplied), NOW)


def test_a_leaf_that_does_not_state_its_use_is_replaced_and_still_works():
    first = run()
    authority = x509.Identity.load(first[AUTHORITY]["tls.crt"], first[AUTHORITY]["tls.key"])
    for key in (SERVER, CLIENT, API):
        (leaf,) = chains.read(first[key]["tls.crt"])
        dates = leaf.not_valid_before_utc, leaf.not_valid_after_utc
        draft = library.CertificateBuilder(leaf.issuer, leaf.subject, leaf.public_key(), 1, *dates)
        for each in leaf.extensions:
            if not isinstance(each.value, library.KeyUsage | library.BasicConstraints):
                draft = draft.add_extension(each.value, each.critical)
        first[key]["tls.crt"] = chains.as_pem([draft.sign(authority.key, hashes.SHA256())])
    second = run(first)
    assert changed(first, second) == {SERVER, CLIENT, API}
    assert connects(first, second)
    assert connects(second, first)
    assert run(second) == second


def way(name):
    """The Secrets that others keep, and the wishes, for one way to get certificates."""
    issuer = x509.authority(name)
    server, api = issued(issuer, ["localhost"]), issued(issuer, ["api.system.svc"])
    if name == "generated":
        return {}, {}
    if name == "supplied":
        return {}, {"supplied_cert": server["tls.crt"], "supplied_key": server["tls.key"], "supplied_ca": issuer.pem}
    if name == "sends-its-root":
        server["tls.crt"] += issuer.pem
    sources = {SERVER[1]: name, API[1]: f"{name}-api"}
    return {("system", name): server, ("system", f"{name}-api"): api}, {"sources": sources}


def served(secrets, wishes):
    """The Secrets as an allocator puts them together."""
    pair = secrets["system", wishes.get("sources", {}).get(SERVER[1], SERVER[1])]
    chain = chains.endorsed(pair["tls.crt"], chains.read(secrets[ENDORSEMENTS]["endorsements.crt"]), NOW)
    return secrets | {SERVER: pair | {"tls.crt": chain}}


def api_chain(secrets, wishes):
    return secrets["system", wishes.get("sources", {}).get(API[1], API[1])]["tls.crt"]


@pytest.mark.parametrize(("old", "new"), list(permutations(["generated", "supplied", "kept", "sends-its-root"], 2)))
def test_between_any_two_ways_either_side_may_be_first(old, new):
    (kept, before), (more, after) = way(old), way(new)
    first = run(kept, **before)
    ca_bundle = first[API]["ca.crt"]
    change = planned(first | more, ca_bundle=ca_bundle, **after)
    second = first | more | change.secrets
    assert not set(change.secrets) & {*kept, *more}
    assert not change.warnings
    for client in (first, second):
        assert connects(client, served(first, before))
        assert connects(client, served(second, after))
    for chain in (api_chain(first, before), api_chain(second, after)):
        assert accepts(change.ca_bundle or ca_bundle, chain)
        assert accepts(second[API]["ca.crt"], chain)
    again = planned(second, NOW + DAY, second[API]["ca.crt"], **after)
    assert (second | again.secrets, again.ca_bundle) == (second, b"")


@pytest.mark.parametrize(("days", "overlap"), [(31, 30), (0, 0)])
def test_a_former_issuer_goes_after_the_overlap_even_if_an_injector_keeps_it(days, overlap):
    kept, wishes = way("kept")
    first = run(kept, **wishes)
    second = run(first)
    issuer = kept["system", "kept"]["ca.crt"]
    assert all(issuer in second[key]["ca.crt"] for key in (CLIENT, API))
    third = run(second, NOW + days * DAY, overlap=overlap * DAY, ca_bundle=issuer)
    assert not any(issuer in third[key]["ca.crt"] for key in (CLIENT, API))
    assert run(third, NOW + (days + 1) * DAY, ca_bundle=issuer) == third


def test_a_replaced_authority_leaves_a_bundle_that_an_injector_keeps():
    kept, wishes = way("kept")
    first = run(kept, **wishes)
    change = planned(first, ca_bundle=first[API]["ca.crt"], generation=2, overlap=0 * DAY, **wishes)
    assert accepts(change.ca_bundle, api_chain(first, wishes))
    assert first[AUTHORITY]["tls.crt"] not in change.ca_bundle


def test_an_endorsed_issuer_cannot_admit_clients():
    first = run()
    second = run(first, supplied_cert=GOOD.pem, supplied_key=GOOD.key_pem, supplied_ca=ISSUER.pem)
    _, endorsement = chains.read(second[SERVER]["tls.crt"])
    outsider = x509.issue(ISSUER, "outsider")
    pair = {"tls.crt": chains.as_pem([outsider.certificate, endorsement]), "tls.key": outsider.key_pem}
    assert not connects({CLIENT: second[CLIENT] | pair}, second)


def test_clients_that_a_change_cuts_off_are_named():
    (warning,) = planned(run(), supplied_cert=GOOD.pem, supplied_key=GOOD.key_pem).warnings
    assert "games/allocator-client.default" in warning


def test_secrets_that_are_named_are_never_written_even_under_our_own_names():
    first = run()
    wanted = planned(first, sources={SERVER[1]: SERVER[1], ISSUERS[1]: ISSUERS[1]}, generation=2).secrets
    assert not {SERVER, ISSUERS} & set(wanted)


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        (issued(ISSUER, ["*.system.svc"]), ""),
        ({}, "needs a PEM certificate in tls.crt"),
        (issued(ISSUER, ["api.system.svc"]) | {"tls.key": GOOD.key_pem}, "needs a PEM certificate in tls.crt"),
        (issued(ISSUER, ["api.system.svc"], NOW - DAY), "has a certificate that expired"),
        (issued(ISSUER, ["other.system.svc"]), "has a certificate that is not for api.system.svc"),
        (issued(ISSUER, ["api.system.svc"]) | {"ca.crt": b""}, "needs the certificate's issuer"),
    ],
)
def test_what_a_kept_secret_lacks_is_named(entries, words):
    problem = server_problem(entries, ["api.system.svc"], NOW, needs_issuer=True)
    assert problem.startswith(words) if words else not problem


def test_a_kept_list_of_issuers_needs_a_certificate_in_each_entry():
    assert not issuers_problem({"a.crt": ISSUER.pem, "note": b"?"})
    assert "no entry" in issuers_problem({"a": ISSUER.pem})
    assert "in b.pem" in issuers_problem({"a.crt": ISSUER.pem, "b.pem": b"?"})


@pytest.mark.parametrize(
    "issuer", [{"kind": "Issuer"}, {"name": 7}, {"name": "a", "namespace": "b"}, {"name": "a", "kind": "Clusterissuer"}]
)
def test_a_bad_issuer_reference_is_refused(issuer):
    with pytest.raises(InvalidError, match=r"^control_plane_certificate_issuer"):
        issuer_reference(issuer)


def test_a_swap_between_the_certificate_and_its_key_does_not_stop_a_start(tmp_path):
    project(tmp_path, issued(ISSUER, ["localhost"]))
    swaps = [issued(ISSUER, ["localhost"])]
    expected = swaps[0]["tls.crt"]

    def read():
        chain = (tmp_path / "tls.crt").read_bytes()
        if swaps:
            project(tmp_path, swaps.pop())
        return Material(chain, (tmp_path / "tls.key").read_bytes(), None)

    assert ReloadingTls(read).certificates() == [(expected, b"")]


def test_the_metric_is_bounded_and_passes_over_an_issuer_that_was_renewed():
    many = [x509.authority(f"issuer-{day}", NOW + day * DAY).pem for day in range(1, 31)]
    expiries = Expiries()
    expiries.add("server", "client_issuer", lambda: [(GOOD.pem, b"".join([x509.authority("issuer-1").pem, *many]))])
    (family,) = expiries.families()
    assert {(each.labels["use"], each.labels["subject"]) for each in family.samples} == {
        ("server", "CN=allocator"),
        *(("client_issuer", f"CN=issuer-{day}") for day in range(2, 22)),
    }
