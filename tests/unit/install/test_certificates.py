import ssl
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from ansible_collections.muster.agones.plugins.module_utils._connection.tls import load_identity
from ansible_collections.muster.agones.plugins.module_utils._install import x509
from ansible_collections.muster.agones.plugins.module_utils._install.certificates import Stored, Wishes, check, plan
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from muster.allocator.tls import Material, server_context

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
API = ("system", "muster-allocation-api-tls")


def run(before=None, now=NOW, **wishes):
    return plan({key: Stored(data, True) for key, data in (before or {}).items()}, replace(WISHES, **wishes), now)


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
    assert changed(first, second) == set(first)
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
    wanted = plan(theirs, WISHES, NOW)
    assert set(wanted) == {AUTHORITY, API, ISSUERS}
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
    ],
)
def test_a_supplied_mistake_is_named(supplied, words):
    with pytest.raises(InvalidError, match=f"^control_plane_{words}"):
        check(replace(WISHES, **supplied), NOW)
