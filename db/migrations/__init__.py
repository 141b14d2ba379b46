"""Alembic's scripts. `trtfarm db upgrade` runs them."""
