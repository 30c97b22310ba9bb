"""What a message may hold. Anything past a limit is refused with the reason `limit`."""

MAX_MESSAGE_BYTES = 8 * 2**20
MAX_RECORDS_PER_MESSAGE = 100_000
MAX_DEPTH = 32
MAX_FIELDS = 1000  # distinct paths in one record
MAX_PATH_CHARS = 500
MAX_ID_CHARS = 512  # of a record's id, a message's key or a clustering's key
MAX_ROW_BYTES = 256 * 2**10  # a mapped record as JSON
MAX_LINE_CHARS = 64 * 2**10  # in the text format
