"""Files as sources: cut into the messages or documents that mapping takes, in bounded memory."""
