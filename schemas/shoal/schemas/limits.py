"""What Shoal takes in, through a topic, a file or Python. Past a limit, the reason is `limit`."""

MAX_MESSAGE_BYTES = 8 * 2**20
MAX_RECORDS_PER_MESSAGE = 100_000
MAX_DEPTH = 32
MAX_FIELDS = 2000  # distinct paths in one message or record
MAX_CELLS = 4_000_000  # a message's fields times its records
MAX_PATH_CHARS = 500
MAX_LINE_CHARS = 64 * 2**10  # in the text format
MAX_ID_CHARS = 1000  # of a record's id, a message's key or a clustering's key
MAX_RECORD_BYTES = 400_000  # as JSON. An entity's message holds the names twice, and must fit Kafka
