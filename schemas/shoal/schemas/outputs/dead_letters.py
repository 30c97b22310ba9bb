"""The headers of a dead letter: Kafka Connect's, and Shoal's own."""

CONNECT = "__connect.errors."
SHOAL = "__shoal."
DEAD_LETTER_HEADERS = {
    CONNECT + "topic": "The message's topic.",
    CONNECT + "partition": "Its partition.",
    CONNECT + "offset": "Its offset.",
    CONNECT + "connector.name": "The pipeline's name.",
    CONNECT + "stage": "`VALUE_CONVERTER`, `TRANSFORMATION` or `TASK_PUT`.",
    CONNECT + "exception.class.name": "The reason: `decode`, `field`, `limit`, `future` or `late`.",
    CONNECT + "exception.message": "The cause, in words that quote no value.",
    SHOAL + "source": "The source that read it.",
    SHOAL + "model": "The model that did not get it. Absent if none did.",
    SHOAL + "field": "The field at fault, if one is.",
    SHOAL + "timestamp": "The message's timestamp. Absent if the value is a mapped row.",
    SHOAL + "truncated": "Its size in bytes, if it was too large to keep whole.",
}
