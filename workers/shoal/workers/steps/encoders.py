"""How the values of each of a pipeline's output topics are written."""

from collections.abc import Iterator
from functools import partial

from shoal.engine.kinds import kind_of, model_topics
from shoal.schemas.formats import registry
from shoal.schemas.outputs.encoding import Encode, avro, connect_json
from shoal.schemas.outputs.shapes import Shape, optional, shape_of, struct_of
from shoal.schemas.outputs.topics import TopicNames
from shoal.schemas.settings.pipeline import Pipeline


def encoders(pipeline: Pipeline) -> dict[str, Encode]:
    """By topic, for formats with schemas. Avro's are registered, so it may raise `Unavailable`."""
    if pipeline.output.format == "connect-json":
        return {topic: connect_json(shape) for topic, shape in output_shapes(pipeline)}
    if pipeline.output.format == "avro" and pipeline.schema_registry:
        client = registry.connect(pipeline.schema_registry)
        return {
            topic: avro(shape, partial(registry.register, client, f"{topic}-value"))
            for topic, shape in output_shapes(pipeline)
        }
    return {}


def output_shapes(pipeline: Pipeline) -> Iterator[tuple[str, Shape]]:
    figures: dict[str, Shape] = {}  # all models share the metrics topic, which has one schema
    for model, settings in pipeline.models.items():
        for name, topic in model_topics(pipeline, model).items():
            if not topic.is_input:
                yield name, shape_of(topic.contract.value, settings.output_shapes())
        own = shape_of(kind_of(pipeline, model).metrics.value).fields
        figures |= {name: optional(shape) for name, shape in own.items()}
    origin = {"model": Shape("string"), "partition": Shape("int64")}
    yield TopicNames(pipeline).metrics, struct_of("Metrics", origin | dict(sorted(figures.items())))
