"""Recognising secrets, and masking them in what people read.

| For | Use | Masks |
|---|---|---|
| Data: names, schemas, descriptions | `mask_data` | Only remembered values that are certainly credentials |
| A message | `mask` | Also remembered guesses, token formats and URL passwords |
| A server's log | `mask_log` | Also whatever follows a secret's name |
| A piece of configuration | `mask_setting` | What `find_in_setting` finds, however short |

`config/server_secrets.py` remembers a server's secrets. Code that obtains a credential later, as a login
does, passes it to `remember`. Patterns in this package are compiled on first use, as every command
imports it, and each takes linear time.
"""

from mcpctl.masking.in_settings import Secret, find, find_in_setting, mask_setting
from mcpctl.masking.known_secrets import note_typed, remember, remember_found, remembered, spare_names
from mcpctl.masking.names import is_secret_name
from mcpctl.masking.outputs import hide, mask, mask_data, mask_log
from mcpctl.masking.spans import MASK
from mcpctl.masking.values import looks_like_key

__all__ = [
    "MASK",
    "Secret",
    "find",
    "find_in_setting",
    "hide",
    "is_secret_name",
    "looks_like_key",
    "mask",
    "mask_data",
    "mask_log",
    "mask_setting",
    "note_typed",
    "remember",
    "remember_found",
    "remembered",
    "spare_names",
]
