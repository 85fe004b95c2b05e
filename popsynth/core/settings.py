"""What all settings have in common: they are checked, immutable, and refuse a misspelt key."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from popsynth.errors import InputError, Problem, name_of_key

if TYPE_CHECKING:
    from pydantic._internal._model_construction import ModelMetaclass
else:
    ModelMetaclass = type(BaseModel)


@contextmanager
def _as_input_error() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        problems = (
            Problem(
                "This is not a setting."
                if each["type"] == "extra_forbidden"
                else f"{each['msg']}.",
                "Correct or remove it.",
                place=name_of_key(each["loc"]),
            )
            for each in error.errors()
        )
        raise InputError(*problems) from None


class _RaisingInputError(ModelMetaclass):
    """Unlike an `__init__`, this is not called for nested sections, so errors keep their place."""

    def __call__(self, *arguments: Any, **settings: Any) -> Any:
        with _as_input_error():
            return super().__call__(*arguments, **settings)


class Section(BaseModel, metaclass=_RaisingInputError):
    """Some settings. A wrong one is an `InputError`."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @classmethod
    def checked(cls, settings: dict[str, Any]) -> Self:
        with _as_input_error():
            return cls.model_validate(settings)

    def __repr_args__(self) -> Iterator[tuple[str, Any]]:
        """Only what differs from the default, which is little of a study."""
        fields = type(self).model_fields
        return ((name, value) for name, value in self if value != fields[name].default)
