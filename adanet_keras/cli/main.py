"""Parses the command line, runs a command, and turns a user's mistake into exit status 2."""

import os
import sys
import textwrap
import warnings
from collections.abc import Sequence
from contextlib import suppress

from absl import flags as absl_flags

from adanet_keras.cli.commands import COMMANDS
from adanet_keras.cli.flags import define_flags, given
from adanet_keras.cli.startup import spare_addresses
from adanet_keras.errors import InputError

_HELP = {"--help", "-h", "-help", "--helpshort", "--helpfull"}


def run() -> None:
    spare_addresses()
    if status := main(sys.argv[1:]):
        # An error can leave threads of Arrow or TensorFlow running, which abort an orderly exit.
        with suppress(OSError):
            sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)


def main(arguments: Sequence[str]) -> int:
    """Runs the binary and returns its exit status."""
    flags = define_flags()
    flags.set_gnu_getopt()
    if _HELP & set(arguments) or list(arguments) == ["help"]:
        print(usage(flags, next((name for name in arguments if name in COMMANDS), None)))
        return 0
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(message, file=sys.stderr)
            _dispatch(flags, flags(["adanet-keras", *arguments])[1:])
    except (InputError, absl_flags.Error) as error:
        print(f"adanet-keras: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("Interrupted. Every finished iteration is stored and usable.", file=sys.stderr)
        return 130
    except BrokenPipeError:
        return 141
    return 0


def usage(flags: absl_flags.FlagValues, name: str | None) -> str:
    """Returns the help of one command, or of the whole binary."""
    commands = {name: COMMANDS[name]} if name else COMMANDS
    lines = ["Usage:"]
    for each, command in commands.items():
        required = " ".join(f"--{flag}={flag.upper()}" for flag in command.required)
        lines += [f"  adanet-keras {each} {required}", f"      {command.act.__doc__}"]
    lines += ["", "Flags (--flagfile=FILE reads more from a file):"]
    for flag in dict.fromkeys(f for c in commands.values() for f in (*c.required, *c.optional)):
        default = f" Default: {flags[flag].default}." if flags[flag].default else ""
        indent = " " * 6
        text = textwrap.fill(
            flags[flag].help + default, 96, initial_indent=indent, subsequent_indent=indent
        )
        lines += [f"  --{flag}", text]
    return "\n".join(lines)


def _dispatch(flags: absl_flags.FlagValues, words: list[str]) -> None:
    if len(words) != 1 or words[0] not in COMMANDS:
        raise InputError(
            f"Give one command, from {', '.join(COMMANDS)}; --help says more. "
            f"Received: {' '.join(words) or 'none'}"
        )
    command = COMMANDS[words[0]]
    if missing := [name for name in command.required if flags[name].value in (None, "")]:
        raise InputError(f"{words[0]} needs --{' and --'.join(missing)}.")
    if unused := set(given(flags, flags)) - {*command.required, *command.optional}:
        raise InputError(f"{words[0]} does not take --{' or --'.join(sorted(unused))}.")
    command.act(flags)
