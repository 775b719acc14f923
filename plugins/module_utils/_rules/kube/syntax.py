"""Kubernetes' syntax for names, labels and annotations, checked before anything is written."""

from __future__ import annotations

import re

from ..errors import InvalidError
from ..fields import as_mapping, as_text, shown

MAX_ANNOTATION_BYTES = 256 * 1024

_DNS_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_NAMESPACE = re.compile(_DNS_LABEL)
_SUBDOMAIN = re.compile(rf"{_DNS_LABEL}(?:\.{_DNS_LABEL})*")
_WORD = re.compile(r"[A-Za-z0-9](?:[-A-Za-z0-9_.]*[A-Za-z0-9])?")
_WORD_RULE = "at most 63 letters, digits, '-', '_' or '.', starting and ending with a letter or digit"


def is_dns_label(value: object) -> bool:
    return isinstance(value, str) and len(value) <= 63 and bool(_NAMESPACE.fullmatch(value))


def check_namespace(value: object, field: str = "namespace") -> str:
    text = as_text(value, field)
    if not is_dns_label(text):
        raise InvalidError(field, f"{shown(text)} is not a namespace; use 1 to 63 lower-case letters, digits or '-'")
    return text


def check_name(value: object, field: str = "name") -> str:
    """The name of a Fleet, set or GameServer, which must also fit in a label."""
    text = as_text(value, field)
    if len(text) > 63 or not _SUBDOMAIN.fullmatch(text):
        raise InvalidError(field, f"{shown(text)} is not a name; use 1 to 63 lower-case letters, digits, '-' or '.'")
    return text


def check_label_key(value: object, field: str) -> str:
    text = as_text(value, field)
    prefix, slash, word = text.rpartition("/")
    if slash and (len(prefix) > 253 or not _SUBDOMAIN.fullmatch(prefix)):
        raise InvalidError(field, f"key {shown(text)} is not valid; before the '/' use a lower-case DNS name")
    if len(word) > 63 or not _WORD.fullmatch(word):
        raise InvalidError(field, f"key {shown(text)} is not valid; use {_WORD_RULE}")
    return text


def check_label_value(value: object, field: str) -> str:
    text = as_text(value, field)
    if text and (len(text) > 63 or not _WORD.fullmatch(text)):
        raise InvalidError(field, f"value {shown(text)} is not valid; use {_WORD_RULE}")
    return text


def check_labels(value: object, field: str) -> dict[str, str]:
    return {
        check_label_key(key, field): check_label_value(text, f"{field}[{key}]")
        for key, text in as_mapping(value, field).items()
    }


def check_annotations(value: object, field: str) -> dict[str, str]:
    annotations = {}
    for key, text in as_mapping(value, field).items():
        # Unlike a label's, an annotation's prefix may have capitals.
        check_label_key(as_text(key, field).lower(), field)
        annotations[key] = as_text(text, f"{field}[{key}]")
    if annotation_bytes(annotations) > MAX_ANNOTATION_BYTES:
        raise InvalidError(field, f"must come to at most {MAX_ANNOTATION_BYTES} bytes")
    return annotations


def annotation_bytes(annotations: dict[str, str]) -> int:
    return sum(len(key) + len(text.encode(errors="replace")) for key, text in annotations.items())
