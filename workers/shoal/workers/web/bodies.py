"""A request's JSON object, read as a source's message would be: by name, alias and kind."""

from aiohttp import web
from msgspec.structs import replace

from shoal.schemas.mapping import Mapper
from shoal.schemas.messages import PlainMessage
from shoal.schemas.rows import Rows
from shoal.schemas.settings.model import ModelSettings
from shoal.schemas.settings.pipeline import Pipeline
from shoal.schemas.settings.source import Source
from shoal.workers.web.replies import Problem

_SOURCE = "/request"  # no source can have this name


async def mapped_body(
    request: web.Request, pipeline: Pipeline, model: str, settings: ModelSettings
) -> Rows:
    sources = pipeline.sources | {_SOURCE: Source(topic="", to=model)}
    mapper = Mapper(replace(pipeline, sources=sources, models={model: settings}), _SOURCE)
    body = await request.read()
    if not body.lstrip().startswith(b"{"):
        raise Problem(400, "The body must be one JSON object")
    mapped = mapper.map([PlainMessage(body)], 0, 0)
    if mapped.refusals or model not in mapped.rows:
        raise Problem(400, mapped.refusals[0].cause if mapped.refusals else "The body is empty")
    return mapped.rows[model]
