"""A request for each operation of an OpenAPI description, made from its schemas."""

import re
from typing import NamedTuple


class Request(NamedTuple):
    line: str  # the method, and the path as it is described
    method: str
    url: str
    options: dict  # for httpx


def requests_for(description, known, photo):
    """`known` has real values by parameter or property, and those are given even where they are optional."""

    def resolved(schema):
        if "$ref" in schema:
            return resolved(description["components"]["schemas"][schema["$ref"].rpartition("/")[2]])
        options = schema.get("anyOf") or schema.get("oneOf")
        return resolved(options[0]) if options else schema

    def example(schema, name=""):
        schema = resolved(schema)
        if choices := schema.get("enum") or ("const" in schema and [schema["const"]]):
            return choices[0]
        if schema.get("type") == "array":
            return [example(schema.get("items", {}), name)] * schema.get("minItems", 1)
        if "properties" in schema:
            required = schema.get("required", ())
            wanted = [key for key in schema["properties"] if key in required or key in known]
            return {key: example(schema["properties"][key], key) for key in wanted}
        if "contentMediaType" in schema or schema.get("format") == "binary":
            return photo
        plain = {"integer": 1, "number": 1, "boolean": False, "object": {}}
        return known.get(name, plain.get(schema.get("type"), "example"))

    def body(content):
        if "multipart/form-data" in content:
            form = example(content["multipart/form-data"]["schema"])
            files = {key: photo for key, value in form.items() if value in (photo, [photo])}
            return {"files": files, "data": {key: form[key] for key in form.keys() - files.keys()}}
        return (
            {"json": example(content["application/json"]["schema"])} if "application/json" in content else {}
        )

    for path, operations in description["paths"].items():
        for method, operation in operations.items():
            required = [each for each in operation.get("parameters", ()) if each.get("required")]
            values = {each["name"]: example(each["schema"], each["name"]) for each in required}
            query = {name: values[name] for name in values.keys() - re.findall(r"{(\w+)}", path)}
            options = {"params": query} | body(operation.get("requestBody", {}).get("content", {}))
            yield Request(f"{method.upper()} {path}", method.upper(), path.format(**values), options)
