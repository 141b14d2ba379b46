"""The OpenAPI document, arranged for a page. The usual viewers would load a megabyte of script from a CDN."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup, escape

Schema = dict[str, Any]


@dataclass(frozen=True)
class Reference:
    document: Schema

    def sections(self) -> dict[str, list[Schema]]:
        """Operations by their tag, each with its method, path and role."""
        sections = defaultdict(list)
        for path, operations in self.document["paths"].items():
            for method, operation in operations.items():
                role = next((scheme["token"][0] for scheme in operation.get("security", ())), None)
                sections[operation["tags"][0]].append(operation | {"method": method, "path": path, "role": role})
        return sections

    def schemas(self) -> dict[str, Schema]:
        schemas: dict[str, Schema] = self.document["components"]["schemas"]
        return schemas

    def content(self, part: Schema) -> Markup:
        """The type of a request's or an answer's body."""
        kinds = part.get("content", {}).items()
        return Markup(", ").join(self.type(body["schema"]) if "json" in kind else kind for kind, body in kinds)

    def type(self, schema: Schema) -> Markup:
        if "$ref" in schema:
            return Markup('<a href="#{0}">{0}</a>').format(schema["$ref"].rpartition("/")[2])
        if "anyOf" in schema:
            return Markup(" | ").join(map(self.type, schema["anyOf"]))
        if "enum" in schema:
            return Markup(" | ").join(f'"{value}"' for value in schema["enum"])
        if "items" in schema:
            return Markup("[{}]").format(self.type(schema["items"]))
        values = [*schema.get("patternProperties", {}).values(), schema.get("additionalProperties")][0]
        if isinstance(values, dict):
            return Markup("{{string: {}}}").format(self.type(values))
        return escape(schema.get("format") or schema.get("type", "any"))
