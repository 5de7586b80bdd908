"""The usual servers of the inspected protocols. It needs scripts/requirements/protocols.txt.

    protocol_servers.py ADDRESS PEM JOURNAL

Port 443 has Ariadne at /graphql and the MCP SDK at /mcp, 8443 an echo of `websockets`, and 80
jsonrpclib without TLS. Each writes what it was made to do to the journal, as a line of JSON.
"""

import json
import ssl
import sys
import threading

import ariadne
import ariadne.asgi
import uvicorn
import websockets.sync.server
from ariadne.asgi.handlers import GraphQLTransportWSHandler
from jsonrpclib.SimpleJSONRPCServer import SimpleJSONRPCServer
from mcp.server import MCPServer

address, pem, journal = sys.argv[1:]

SCHEMA = """
type Query { viewer(text: String): String, secrets(text: String): String }
type Mutation { star(text: String): String, drop(text: String): String }
type Subscription { ticks: Int, wiretap: Int }
"""


def note(what):
    with open(journal, "a") as file:
        print(json.dumps(what), file=file)
    return what


def graphql():
    async def count(_, info):
        note(info.field_name)
        for number in range(3):
            yield number

    query, mutation = ariadne.QueryType(), ariadne.MutationType()
    subscription = ariadne.SubscriptionType()
    for root, names in ((query, ("viewer", "secrets")), (mutation, ("star", "drop"))):
        for name in names:
            root.set_field(name, lambda _, info, text="": note(info.field_name))
    for name in ("ticks", "wiretap"):
        subscription.set_source(name, count)
        subscription.set_field(name, lambda number, _: number)

    schema = ariadne.make_executable_schema(SCHEMA, query, mutation, subscription)
    return ariadne.asgi.GraphQL(
        schema, websocket_handler=GraphQLTransportWSHandler(), execute_get_queries=True
    )


def mcp():
    server = MCPServer("tools")
    server.add_tool(lambda: note("search"), name="search")
    server.add_tool(lambda: note("send_email"), name="send_email")
    return server.streamable_http_app(host=address)


def echo():
    def talk(connection):
        for message in connection:
            note(message if isinstance(message, str) else f"{len(message)} bytes")
            connection.send(message)

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    return websockets.sync.server.serve(talk, address, 8443, ssl=context, max_size=None)


def json_rpc():
    server = SimpleJSONRPCServer((address, 80), logRequests=False)
    for name in ("reports.search", "reports.delete"):
        server.register_function(lambda *_, name=name: note(name), name)
    return server


for server in (echo(), json_rpc()):
    threading.Thread(target=server.serve_forever, daemon=True).start()

app = mcp()
api = graphql()
app.router.add_route("/graphql", api)
app.router.add_websocket_route("/graphql", api)
uvicorn.run(app, host=address, port=443, ssl_certfile=pem, log_level="warning")
