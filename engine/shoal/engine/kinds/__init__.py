"""The kinds of model, and what a pipeline's models come to."""

from typing import Any

from shoal.engine.kinds.clusters import ClusterKind
from shoal.engine.kinds.entities import EntityKind
from shoal.engine.model import ModelKind
from shoal.schemas.outputs.topics import Topic, TopicNames
from shoal.schemas.settings.model import ModelSettings
from shoal.schemas.settings.pipeline import MODEL_TYPES, Pipeline

KINDS: dict[type[ModelSettings], type[ModelKind[Any]]] = {
    kind.settings_type: kind for kind in (ClusterKind, EntityKind)
}


def register(kind: type[ModelKind[Any]]) -> None:
    """Adds a kind. Call it before a pipeline is loaded."""
    KINDS[kind.settings_type] = kind
    MODEL_TYPES.append(kind.settings_type)


def kind_of(pipeline: Pipeline, model: str, first: ModelSettings | None = None) -> ModelKind[Any]:
    return KINDS[type(pipeline.models[model])](pipeline, model, first)


def model_topics(pipeline: Pipeline, *models: str) -> dict[str, Topic]:
    """By their full names: those of these models, or else of all."""
    names = TopicNames(pipeline)
    kinds = {model: kind_of(pipeline, model) for model in models or pipeline.models}
    return {
        names.of_model(model, suffix): topic
        for model, kind in kinds.items()
        for suffix, topic in kind.topics.items()
        if kind.uses(suffix)
    }
