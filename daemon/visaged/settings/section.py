"""The base of every table of settings, and errors that name the key at fault."""

import os
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, ValidationInfo
from pydantic_core import ErrorDetails

from visaged.errors import SettingsError


def located(path: Path, info: ValidationInfo) -> Path:
    try:
        return Path(info.context or "", path.expanduser()).absolute()
    except RuntimeError:
        raise ValueError("there is no such home folder") from None


def as_typed(path: Path | str) -> Path:
    """A path from the command line. As in a shell, a ~ that names no one's home is part of the name."""
    return Path(os.path.expanduser(path)).absolute()  # noqa: PTH111


# A path in which ~ is the home folder. A relative one starts at the file of settings that holds it.
Location = Annotated[Path, AfterValidator(located)]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
        defer_build=True,
    )


class PluginSection(Section):
    """A table whose other keys belong to a plugin, which validates them."""

    model_config = ConfigDict(extra="allow")

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


SectionT = TypeVar("SectionT", bound=Section)


def validated(
    model: type[SectionT],
    values: dict[str, Any],
    where: str = "",
    folder: Path | None = None,
    other_keys: Iterable[str] = (),
) -> SectionT:
    """Relative paths start at `folder`. `other_keys` share the table, and are offered for a misspelt key."""
    try:
        return model.model_validate(values, context=folder)
    except ValidationError as error:
        faults = [fault for fault in error.errors() if fault["type"] != "default_factory_not_called"]
    raise SettingsError("; ".join(_described(fault, model, where, other_keys) for fault in faults))


def _described(fault: ErrorDetails, model: type[Section], where: str, other_keys: Iterable[str]) -> str:
    key = where + "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in fault["loc"])
    message = fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "extra_forbidden":
        *tables, name = fault["loc"]
        message = f"there is no such setting{_suggestion(str(name), model, tables, other_keys)}"
    elif fault["type"] == "tuple_type":
        message = "it must be a list: [...] around values, or [[...]] around a table's name"
    elif fault["type"] == "model_type":
        message = "it must be a table"
    return f"{key.lstrip('.')}: {message}" if key else message


def _suggestion(name: str, model: type[Section], tables: list[int | str], other_keys: Iterable[str]) -> str:
    table = model
    for part in tables:
        if part in table.model_fields:
            table = next(_sections(table.model_fields[str(part)].annotation), table)
    if near := get_close_matches(name.lower(), [*table.model_fields, *other_keys], n=1, cutoff=0.7):
        return f" (did you mean {near[0]}?)"
    # TOML puts a key into whichever table was opened last, which is easily the wrong one.
    if name in model.model_fields:
        return " (it belongs above the first table)"
    for key, field in model.model_fields.items():
        if any(name in section.model_fields for section in _sections(field.annotation)):
            return f" (it belongs under {key})"
    return ""


def _sections(annotation: Any) -> Iterator[type[Section]]:
    for argument in get_args(annotation):
        yield from _sections(argument)
    if isinstance(annotation, type) and issubclass(annotation, Section):
        yield annotation
