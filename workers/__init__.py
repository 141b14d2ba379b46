"""Private: the Celery worker, dispatch, GPU pinning and the build process."""
