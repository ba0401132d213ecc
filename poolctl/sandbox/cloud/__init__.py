"""A local simulation of the parts of Scaleway's API that a Kapsule cluster needs."""

from poolctl.sandbox.cloud.server import Api, serve
from poolctl.sandbox.cloud.store import Cloud
from poolctl.sandbox.cloud.wire import (
    ACCESS_KEY,
    ORGANIZATION_ID,
    PROJECT_ID,
    SECRET_KEY,
    Reply,
    Request,
)

__all__ = [
    "ACCESS_KEY",
    "ORGANIZATION_ID",
    "PROJECT_ID",
    "SECRET_KEY",
    "Api",
    "Cloud",
    "Reply",
    "Request",
    "serve",
]
