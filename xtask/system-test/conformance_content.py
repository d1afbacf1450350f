"""What the conformance suite's scenarios expect a server to offer."""


def text(words):
    return {"type": "text", "text": words}


def embedded(uri):
    return {
        "type": "resource",
        "resource": {"uri": uri, "mimeType": "text/plain", "text": "Inside"},
    }


def schema(**properties):
    return {"type": "object", "properties": properties}


def form(**properties):
    params = {"message": "Fill this in", "requestedSchema": schema(**properties)}
    return {"method": "elicitation/create", "params": params}


STRING = {"type": "string"}
IMAGE = {"type": "image", "data": "iVBORw0KGgo=", "mimeType": "image/png"}
AUDIO = {"type": "audio", "data": "UklGRg==", "mimeType": "audio/wav"}
TITLED = [{"const": f"value{n}", "title": f"Value {n}"} for n in (1, 2)]
OPTIONS = {"type": "string", "enum": ["option1", "option2"]}

NAME = form(name=STRING)
ROOTS = {"method": "roots/list", "params": {}}
SAMPLE = {
    "method": "sampling/createMessage",
    "params": {"messages": [{"role": "user", "content": text("Say hello")}], "maxTokens": 100},
}

# Tools that answer at once.
CONTENT = {
    "test_simple_text": [text("Plain")],
    "test_image_content": [IMAGE],
    "test_audio_content": [AUDIO],
    "test_embedded_resource": [embedded("test://embedded-resource")],
    "test_multiple_content_types": [text("Mixed"), IMAGE, embedded("test://mixed")],
}

# Tools that send the client a request of their own, in the legacy protocol.
ASKS = {
    "test_sampling": SAMPLE,
    "test_elicitation": form(username=STRING, email=STRING),
    "test_elicitation_sep1034_defaults": form(
        name=STRING | {"default": "John Doe"},
        age={"type": "integer", "default": 30},
        score={"type": "number", "default": 95.5},
        status=STRING | {"enum": ["active", "inactive", "pending"], "default": "active"},
        verified={"type": "boolean", "default": True},
    ),
    "test_elicitation_sep1330_enums": form(
        untitledSingle=OPTIONS,
        titledSingle=STRING | {"oneOf": TITLED},
        legacyEnum=STRING | {"enum": ["opt1", "opt2"], "enumNames": ["One", "Two"]},
        untitledMulti={"type": "array", "items": OPTIONS},
        titledMulti={"type": "array", "items": {"anyOf": TITLED}},
    ),
}

# The requests of each round, in the modern protocol.
ROUNDS = {
    "test_streaming_elicitation": [{"user_name": NAME}],
    "test_input_required_result_elicitation": [{"user_name": NAME}],
    "test_input_required_result_sampling": [{"greeting": SAMPLE}],
    "test_input_required_result_capabilities": [{"greeting": SAMPLE}],
    "test_input_required_result_list_roots": [{"client_roots": ROOTS}],
    "test_input_required_result_request_state": [{"confirm": form(ok={"type": "boolean"})}],
    "test_input_required_result_tampered_state": [{"confirm": form(ok={"type": "boolean"})}],
    "test_input_required_result_multiple_inputs": [{"a": NAME, "b": SAMPLE, "c": ROOTS}],
    "test_input_required_result_multi_round": [{"step1": NAME}, {"step2": form(color=STRING)}],
}

TRIGGERS = {"test_trigger_tool_change": "tools", "test_trigger_prompt_change": "prompts"}

SCHEMAS = {name: schema() for name in [*CONTENT, *ASKS, *ROUNDS, *TRIGGERS]} | {
    "test_sampling": schema(prompt=STRING),
    "test_elicitation": schema(message=STRING),
    "test_mirrored": schema(region=STRING | {"x-mcp-header": "Region"}),
    "test_error_handling": schema(),
    "test_logging_tool": schema(),
    "test_missing_capability": schema(),
    "test_tool_with_logging": schema(),
    "test_tool_with_progress": schema(),
}

PROMPTS = {
    "test_simple_prompt": lambda _: text("Plain"),
    "test_prompt_with_arguments": lambda arguments: text(str(arguments)),
    "test_prompt_with_embedded_resource": lambda arguments: embedded(arguments["resourceUri"]),
    "test_prompt_with_image": lambda _: IMAGE,
    "test_input_required_result_prompt": lambda _: text("With context"),
}

RESOURCES = {
    "test://static-text": {"mimeType": "text/plain", "text": "Plain"},
    "test://static-binary": {"mimeType": "image/png", "blob": IMAGE["data"]},
    "test://template/123/data": {"mimeType": "application/json", "text": '{"id":"123"}'},
}


def described(name, **members):
    return {"name": name, "description": name, **members}


LISTINGS = {
    "tools/list": {"tools": [described(name, inputSchema=it) for name, it in SCHEMAS.items()]},
    "prompts/list": {"prompts": [described(name) for name in PROMPTS]},
    "resources/list": {"resources": [described(uri, uri=uri) for uri in RESOURCES]},
    "resources/templates/list": {
        "resourceTemplates": [described("data", uriTemplate="test://template/{id}/data")]
    },
}
