"""What both commands share: one-line errors, exit statuses, other hosts and the compilation cache."""

import argparse
import io
import logging
import sys
from collections.abc import Callable
from typing import NoReturn

import platformdirs
lazy import jax

from sgm_jax.errors import InputError, SgmError


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message} (see {self.prog} --help)\n")


def printable(text: object) -> str:
    """With control characters spelt out, so that a user's text can't drive the terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in str(text))


def exit_status(command: Callable[[], None]) -> int:
    logging.getLogger("absl").setLevel(logging.CRITICAL)  # orbax logs a traceback for each error that it also raises
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that the terminal's encoding lacks
    try:
        command()
    except SgmError as error:
        print(f"error: {printable(error)}", file=sys.stderr)
        return 2
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        print(f"error: {printable(where + (error.strerror or str(error)))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("interrupted; the same command carries on from the last checkpoint", file=sys.stderr)
        return 130
    return 0


def add_host_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("several hosts", "Each runs the same command, on files that all of them can see.")
    group.add_argument("--distributed", action="store_true", help="find the other hosts through SLURM or Open MPI")
    group.add_argument("--coordinator", metavar="HOST:PORT", help="without those: where the first host listens")
    group.add_argument("--hosts", metavar="N", type=int, help="how many hosts there are")
    group.add_argument("--host-index", metavar="I", type=int, help="which one this is, from 0")


def join_hosts(options: argparse.Namespace) -> None:
    address, hosts, index = (getattr(options, name, None) for name in ("coordinator", "hosts", "host_index"))
    if not getattr(options, "distributed", False) and (address, hosts, index) == (None,) * 3:
        return
    try:
        # Bound to the address that was named, where JAX's default is every interface.
        jax.distributed.initialize(address, hosts, index, coordinator_bind_address=address)
    except ValueError as error:
        advice = "outside SLURM and Open MPI, pass --coordinator, --hosts and --host-index"
        raise InputError(f"could not join the other hosts ({error}); {advice}") from None


def use_compilation_cache() -> None:
    if jax.config.jax_compilation_cache_dir is None:
        folder = platformdirs.user_cache_path("sgm_jax") / "compiled"
        try:
            # Whoever can write here can run code as this user.
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError:
            return
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
