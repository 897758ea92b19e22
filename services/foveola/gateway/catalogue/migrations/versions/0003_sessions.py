"""Sessions get a table of their own. Nobody is signed out."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "sessions",
        sa.Column("digest", sa.Text(), primary_key=True),
        sa.Column("ends", sa.Double(), nullable=False, index=True),
    )
    kept = "FROM garbage WHERE prefix LIKE 'sessions/%'"
    op.execute(f"INSERT INTO sessions (digest, ends) SELECT replace(prefix, 'sessions/', ''), due {kept}")
    op.execute(f"DELETE {kept}")
