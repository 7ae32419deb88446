"""validate.py SCHEMA FILE...: checks JSON or YAML files against a schema, and that it names all of their fields."""
import json
import sys

import jsonschema
import yaml


def closed(node):
    """The schemas of reports let later versions add fields; today's must all be listed."""
    if isinstance(node, list):
        return [closed(item) for item in node]
    if not isinstance(node, dict):
        return node
    node = {key: closed(value) for key, value in node.items()}
    if node.get("type") == "object" and "properties" in node and "propertyNames" not in node:
        node.setdefault("additionalProperties", False)
    return node


with open(sys.argv[1], encoding="utf-8") as file:
    schema = json.load(file)
jsonschema.Draft7Validator.check_schema(schema)
validator = jsonschema.Draft7Validator(closed(schema))
problems = []
for path in sys.argv[2:]:
    with open(path, encoding="utf-8") as file:
        document = json.load(file) if path.endswith(".json") else yaml.safe_load(file)
    problems += [f"{path}: {list(error.path)}: {error.message[:300]}" for error in validator.iter_errors(document)]
sys.exit("\n".join(problems) or None)
