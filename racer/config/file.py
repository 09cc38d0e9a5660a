"""Config files: TOML with the names of Config."""

import tomllib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import tomli_w

from racer.config.migrations import upgraded
from racer.config.schema import Config
from racer.storage import VERSIONS, check_version, read_limited, unpacking
from sim_bridge.errors import RacerError


def read_values(path: Path, errors: str = "strict") -> dict[str, Any]:
    """In today's format, which a file without `format` is taken to have.

    Whoever acts on the values needs consent: see racer.consent.
    """
    try:
        values = tomllib.loads(read_limited(path).decode("utf-8-sig", errors))
    except UnicodeDecodeError:
        raise RacerError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise RacerError(
            f'{path} is not valid TOML: {error}. Lines look like: minutes = 1.5 or car = "car1-ow1".'
        ) from None
    check_version("config", version := values.pop("format", VERSIONS["config"]), path)
    with unpacking(path, "config"):
        return upgraded(values, version)


def config_text(config: Config) -> str:
    return tomli_w.dumps({"format": VERSIONS["config"], **asdict(config)})
