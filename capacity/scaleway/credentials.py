"""Credentials and endpoint, found the way `scw` and the Pulumi provider find them."""

import os
from collections.abc import Mapping
from pathlib import Path

import yaml
from scaleway_core.client import Client
from scaleway_core.profile import Profile
from scaleway_core.validations.string_validation import is_access_key, is_secret_key, is_url

from capacity.errors import Unavailable

# The SDK's field, its variable, and its key in Pulumi's `scaleway:` config.
SETTINGS = (
    ("access_key", "SCW_ACCESS_KEY", "accessKey"),
    ("secret_key", "SCW_SECRET_KEY", "secretKey"),
    ("api_url", "SCW_API_URL", "apiUrl"),
    ("default_organization_id", "SCW_DEFAULT_ORGANIZATION_ID", "organizationId"),
    ("default_project_id", "SCW_DEFAULT_PROJECT_ID", "projectId"),
    ("default_region", "SCW_DEFAULT_REGION", "region"),
    ("default_zone", "SCW_DEFAULT_ZONE", "zone"),
)


def find_client(provider_config: Mapping[str, str]) -> Client:
    """As the provider does.

    The environment comes first, then its config, its profile and the active profile.
    """
    client = Client.from_profile(_saved_profile(provider_config.get("profile")))
    for field, variable, key in SETTINGS:
        if value := os.environ.get(variable) or provider_config.get(key):
            setattr(client, field, value.strip())
    client.api_url = str(client.api_url).rstrip("/")
    return client


def require_usable(client: Client) -> None:
    """The SDK's own check would put the secret key into its message."""
    if not client.access_key or not client.secret_key:
        raise Unavailable(
            "No Scaleway credentials. Set SCW_ACCESS_KEY, SCW_SECRET_KEY, "
            "SCW_DEFAULT_ORGANIZATION_ID and SCW_DEFAULT_PROJECT_ID, or run `scw init`. With no "
            "account, try `poolctl sandbox`."
        )
    if not is_access_key(str(client.access_key)):
        raise Unavailable(
            "The access key is not SCW followed by 17 characters. Check SCW_ACCESS_KEY."
        )
    if not is_secret_key(str(client.secret_key)):
        raise Unavailable("The secret key is not a UUID. Check SCW_SECRET_KEY.")
    if not is_url(client.api_url):
        raise Unavailable("The API's address is not an http(s) URL. Check SCW_API_URL.")


def _saved_profile(chosen: str | None) -> Profile:
    """The chosen profile over the active one.

    The provider ignores a chosen one that the file lacks.
    """
    path = Path(Profile.get_default_config_file_path())
    active = os.environ.get("SCW_PROFILE")
    try:
        saved = yaml.safe_load(path.read_bytes()) if path.is_file() else None
        if saved is None and active in (None, "", "default"):
            return Profile()
        saved = dict(saved or {})
        active = active or saved.get("active_profile")
        profile = Profile.from_config_file(str(path), active)
        if chosen == "default" or chosen in (saved.get("profiles") or {}):
            below, profile = profile, Profile.from_config_file(str(path), chosen, force_none=True)
            profile.merge(Profile.from_config_file(str(path), force_none=True))
            profile.merge(below)
        return profile
    except (OSError, ValueError, TypeError, yaml.YAMLError):
        # The parser's message may quote the line that holds the secret key.
        raise Unavailable(
            f"Cannot read the profile {active or 'default'} from {path}. "
            "Fix that file, or check SCW_PROFILE."
        ) from None
