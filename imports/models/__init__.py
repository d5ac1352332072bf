from imports.models.job import Chunk, Import, Source, State

__all__ = ["Chunk", "Import", "Source", "State"]
