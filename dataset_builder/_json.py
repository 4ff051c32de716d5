"""The type of data in its stored form."""

from typing import Any

# Only serializers index one of these. All other code uses the typed objects that they return.
type JsonObject = dict[str, Any]
