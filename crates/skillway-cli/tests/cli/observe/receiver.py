"""An OTLP/HTTP receiver on the official message classes. It prints its port, and then each span as a line of JSON."""

import base64
import json
from http.server import BaseHTTPRequestHandler, HTTPServer

from google.protobuf import json_format
from google.protobuf.unknown_fields import UnknownFieldSet
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


def plain(value):
    if value.HasField("array_value"):
        return [plain(item) for item in value.array_value.values]
    return getattr(value, value.WhichOneof("value"))


def ids_as_base64(members):
    """OTLP's JSON differs from protobuf's own in writing ids in hex."""
    for key in members.keys() & {"traceId", "spanId", "parentSpanId"}:
        members[key] = base64.b64encode(bytes.fromhex(members[key])).decode()
    return members


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Content-Type"] == "application/json":
            request = json_format.ParseDict(json.loads(body, object_hook=ids_as_base64), ExportTraceServiceRequest())
        else:
            request = ExportTraceServiceRequest.FromString(body)
        for batch in request.resource_spans:
            for span in (span for scope in batch.scope_spans for span in scope.spans):
                assert len(UnknownFieldSet(span)) == 0
                assert 0 < span.start_time_unix_nano <= span.end_time_unix_nano
                line = {
                    "path": self.path,
                    "type": self.headers["Content-Type"],
                    "authorization": self.headers["Authorization"],
                    "resource": {pair.key: plain(pair.value) for pair in batch.resource.attributes},
                    "trace": span.trace_id.hex(),
                    "id": span.span_id.hex(),
                    "parent": span.parent_span_id.hex(),
                    "name": span.name,
                    "kind": span.kind,
                    "status": [span.status.code, span.status.message],
                    "attributes": {pair.key: plain(pair.value) for pair in span.attributes},
                }
                print(json.dumps(line), flush=True)
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


server = HTTPServer(("127.0.0.1", 0), Receiver)
print(server.server_port, flush=True)
server.serve_forever()
