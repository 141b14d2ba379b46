"""Bytes, stored once by content."""

from enum import StrEnum

from sqlalchemy import BigInteger, CheckConstraint, Column, Double, ForeignKey, Integer, LargeBinary, Table, Text

from trtfarm.db.schema.base import metadata, one_of
from trtfarm.db.sql import Id, now


class BlobState(StrEnum):
    WRITING = "writing"
    COMPLETE = "complete"
    DAMAGED = "damaged"
    DELETING = "deleting"


# Other tables refer to `digest`, which only a whole blob has. So their foreign keys, and the row locks that those
# take, see to it that nothing links a half-written blob and that no linked blob starts to be deleted.
blobs = Table(
    "blobs",
    metadata,
    Column("id", Id, primary_key=True),
    Column("digest", Text, unique=True),
    Column("bytes", BigInteger, nullable=False, default=0),
    Column("state", Text, nullable=False),
    Column("touched_at", Double, nullable=False, default=now()),
    one_of("blobs", "state", BlobState),
    CheckConstraint("(digest IS NOT NULL) = (state IN ('complete', 'damaged'))", name="blobs_whole_has_digest"),
    sqlite_autoincrement=True,
)

chunks = Table(
    "chunks",
    metadata,
    Column("blob_id", Id, ForeignKey("blobs.id", ondelete="CASCADE"), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("checksum", LargeBinary, nullable=False),
    Column("data", LargeBinary, nullable=False),
)
