"""Where the bytes of blobs lie, when that is not in `chunks`."""

from sqlalchemy import Column, Double, ForeignKey, Integer, LargeBinary, Table, Text

from trtfarm.db.schema.base import metadata
from trtfarm.db.schema.blobs import blobs
from trtfarm.db.sql import Id, now

# Each store that the farm has chosen. It writes to that of the last `turn` or, with no row, to the database.
stores = Table(
    "stores",
    metadata,
    Column("url", Text, primary_key=True),  # Empty for the database.
    Column("turn", Integer, nullable=False),
    Column("folder", Text, nullable=False),  # The farm's own, below the URL.
)

# A key is never used twice, so deleting a file cannot race with writing it again. A file with no blob is being written
# or, once `touched_at` is zero, deleted.
store_files = Table(
    "store_files",
    metadata,
    Column("key", Text, primary_key=True),
    Column("store_url", Text, ForeignKey(stores.c.url), nullable=False),
    Column("blob_id", Id, ForeignKey(blobs.c.id, ondelete="SET NULL"), unique=True),
    Column("checksums", LargeBinary),  # Of its chunks, end to end.
    Column("touched_at", Double, nullable=False, default=now()),
)
