"""The options that name pretrained models."""

from collections.abc import Callable
from typing import Any

import click


def encoder_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option, columns in ("--image-encoder", "columns of image paths"), ("--encoder", "the text columns"):
        explained = f"A pretrained model for {columns}: a Hugging Face name, or a folder."
        command = click.option(option, metavar="MODEL", help=explained)(command)
    return command
