"""Reads and changes a flag of a recorded program. The role writes some as `--flag=value` and some as two words."""

from dataclasses import replace

from ansible_collections.muster.agones.plugins.module_utils._host.processes import Program


def value_of(program: Program, flag: str) -> str:
    at, prefix = _find(program, flag)
    return program.argv[at].removeprefix(prefix)


def with_value(program: Program, flag: str, value: str) -> Program:
    at, prefix = _find(program, flag)
    return replace(program, argv=[*program.argv[:at], prefix + value, *program.argv[at + 1 :]])


def _find(program: Program, flag: str) -> tuple[int, str]:
    """The position of the word that holds the value, and what stands before the value in that word."""
    at = [word.partition("=")[0] for word in program.argv].index(flag)
    return (at + 1, "") if program.argv[at] == flag else (at, f"{flag}=")
