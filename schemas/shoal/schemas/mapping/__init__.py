"""Maps a source's messages to the fields of its models."""

from shoal.schemas.mapping.mapper import Mapper, SourceView

__all__ = ["Mapper", "SourceView"]
