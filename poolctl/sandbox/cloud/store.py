"""Opens the simulated account from its file or from a seed, and keeps that file up to date."""

import json
from pathlib import Path

from capacity.errors import UserError
from poolctl.sandbox.cloud import seed
from poolctl.sandbox.cloud.state import KINDS, CloudState

SAVED = (
    *(f"{kind}s" for kind in KINDS),
    "servers",
    "acls",
    "quota",
    "stock",
    "catalog",
    "versions",
    "user_data_keys",
)


class Cloud(CloudState):
    _state_file: Path | None = None

    @classmethod
    def open(
        cls,
        state_file: Path | None = None,
        *,
        scenario: str = "default",
        account: Path | None = None,
    ) -> "Cloud":
        cloud = cls()
        if state_file and state_file.exists():
            cloud._load(state_file)
        else:
            with cloud.writing():
                seed.from_account(cloud, account) if account else seed.from_scenario(
                    cloud, scenario
                )
            cloud.seeded_ids = {key for kind in KINDS for key in cloud.table(kind)}
        cloud._state_file = state_file
        cloud.save()
        return cloud

    def _load(self, path: Path) -> None:
        try:
            saved = json.loads(path.read_bytes())
            self.seeded_ids = set(saved["seeded_ids"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise UserError(
                f"{path} is not a sandbox's state. Remove its folder to start again."
            ) from error
        vars(self).update({name: saved[name] for name in SAVED if name in saved})

    def save(self) -> None:
        """Write the state file.

        Offers that are as shipped stay out of it, so that they do not age there.
        """
        if self._state_file:
            with self.lock:
                fresh = vars(CloudState())
                state = {
                    name: vars(self)[name] for name in SAVED if vars(self)[name] != fresh[name]
                }
                draft = self._state_file.with_suffix(".draft")
                draft.parent.mkdir(parents=True, exist_ok=True)
                draft.write_text(
                    json.dumps(state | {"seeded_ids": sorted(self.seeded_ids)}, default=str)
                )
                draft.replace(self._state_file)
