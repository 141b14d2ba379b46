"""Who to record as having done something, where no token says."""

import getpass
import socket


def local_user() -> str:
    try:
        return f"{getpass.getuser()}@{socket.gethostname()}"
    except (KeyError, OSError):  # A container may run as a user that has no name.
        return socket.gethostname()
