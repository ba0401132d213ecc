import pytest
import requests

from poolctl.sandbox.cloud import SECRET_KEY


@pytest.fixture
def call(api):
    """Send a request with the sandbox's key. A path with no leading slash is Kapsule's, in fr-par."""
    with requests.Session() as session:
        session.headers["X-Auth-Token"] = SECRET_KEY
        session.trust_env = False

        def call(method, path, body=None, **options):
            path = path if path.startswith("/") else f"/k8s/v1/regions/fr-par/{path}"
            return session.request(method, api.url + path, json=body, timeout=30, **options)

        yield call
