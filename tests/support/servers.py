"""A call to a model server that no ledger hears of."""

from contextlib import closing

from ledger_core.designs.specialists.agent import chat_body


def unrecorded(server, model, messages, *, salt, max_tokens):
    """The response, read, to the request that a specialist would send."""
    endpoint = server.endpoint
    request = endpoint.request({**chat_body(model, messages, max_tokens), "cache_salt": salt}, 600)
    with closing(endpoint.transport):
        (response := endpoint.send(request)).read()
    response.request = request
    return response
