"""The base of every table of settings, and errors that name the key at fault."""

from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from visaged.errors import SettingsError


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True, defer_build=True
    )


class PluginSection(Section):
    """A table whose other keys belong to a plugin, which validates them."""

    model_config = ConfigDict(extra="allow")

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


SectionT = TypeVar("SectionT", bound=Section)


def validated(model: type[SectionT], values: dict[str, Any], where: str = "") -> SectionT:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        faults = (
            f"{'.'.join(str(part) for part in (where, *fault['loc']) if part != '')}: {fault['msg']}"
            for fault in error.errors()
        )
        raise SettingsError("; ".join(faults)) from None
