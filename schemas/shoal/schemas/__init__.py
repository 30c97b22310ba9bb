"""What users write and read: the pipeline file, source formats, mapping and outputs."""
