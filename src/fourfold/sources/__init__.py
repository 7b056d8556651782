"""Files and data frames, read as one stream of batches."""

from fourfold.sources.batch import Batch, Reread, Source, Wanted
from fourfold.sources.names import find_column
from fourfold.sources.opening import join_truth, open_source

__all__ = ["Batch", "Reread", "Source", "Wanted", "find_column", "join_truth", "open_source"]
