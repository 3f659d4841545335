"""A keyring in the JSON file that KEYRING_FILE names. mcpctl loads it through PYTHON_KEYRING_BACKEND."""

import json
import os
from pathlib import Path

from keyring.backend import KeyringBackend


class FileKeyring(KeyringBackend):
    priority = 1

    @property
    def path(self):
        return Path(os.environ["KEYRING_FILE"])

    def read(self):
        return json.loads(self.path.read_bytes()) if self.path.exists() else {}

    def get_password(self, service, username):
        return self.read().get(f"{service}/{username}")

    def set_password(self, service, username, password):
        passwords = self.read() | {f"{service}/{username}": password}
        self.path.write_text(json.dumps(passwords) + "\n", encoding="utf-8")
