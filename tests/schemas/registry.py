"""The part of Schema Registry's HTTP interface that Confluent's serializers and Shoal use."""

import json
import re
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

from confluent_kafka.schema_registry import SchemaRegistryClient


class LocalRegistry:
    def __init__(self):
        self.schemas = {}  # by id
        self.subjects = {}  # the ids of each one's versions
        self.status = None  # set to fail every request
        self.requests = []
        self.quirk = lambda path: None  # may give a status and a reply in place of its own
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _handler(self))
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def client(self):
        return SchemaRegistryClient({"url": self.url})

    def add(self, subject, schema, schema_id=None):
        schema = {
            key: schema[key] for key in ("schema", "schemaType", "references") if key in schema
        }
        known = [number for number, other in self.schemas.items() if other == schema]
        schema_id = schema_id or (known[0] if known else max(self.schemas, default=0) + 1)
        self.schemas[schema_id] = schema
        if schema_id not in self.subjects.setdefault(subject, []):
            self.subjects[subject].append(schema_id)
        return self._describe(schema_id, subject)

    def answer(self, method, path, body):
        if path == "/schemas/types":
            return ["AVRO", "JSON", "PROTOBUF"]
        if found := re.fullmatch(r"/schemas/ids/(\d+)/versions", path):
            holders = [name for name, ids in self.subjects.items() if int(found[1]) in ids]
            return [self._describe(int(found[1]), subject) for subject in holders]
        if method == "POST" and (found := re.fullmatch("/subjects/([^/]+)", path)):
            ids = self.subjects[subject := unquote(found[1])]
            same = [number for number in ids if self.schemas[number]["schema"] == body["schema"]]
            return self._describe(same[0], subject)
        if method == "POST" and (found := re.fullmatch("/subjects/([^/]+)/versions", path)):
            return self.add(unquote(found[1]), body)
        if found := re.fullmatch(r"/schemas/ids/(\d+)", path):
            return self._describe(int(found[1]))
        if found := re.fullmatch("/schemas/guids/(.+)", path):
            return self._describe(uuid.UUID(found[1]).int - 2**100)
        if found := re.fullmatch(r"/subjects/([^/]+)/versions/(\d+)", path):
            subject = unquote(found[1])
            return self._describe(self.subjects[subject][int(found[2]) - 1], subject)
        raise KeyError(path)

    def _describe(self, schema_id, subject=None):
        about = self.schemas[schema_id] | {"id": schema_id}
        about["guid"] = str(uuid.UUID(int=2**100 + schema_id))
        if subject:
            about |= {"subject": subject, "version": self.subjects[subject].index(schema_id) + 1}
        return about


def _handler(registry):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            registry.requests.append((self.path, self.headers.get("Authorization")))
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            try:
                path = urlsplit(self.path).path
                status, reply = 200, registry.answer(self.command, path, body and json.loads(body))
            except LookupError:
                status, reply = 404, {"error_code": 40403, "message": "Schema not found"}
            status, reply = registry.quirk(unquote(self.path)) or (status, reply)
            if registry.status:
                status, reply = registry.status, {"error_code": registry.status, "message": "no"}
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        do_POST = do_GET

        def log_message(self, *args):
            pass

    return Handler
