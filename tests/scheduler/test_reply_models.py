"""The log says when replies name another model than usual."""

import json

from structlog.testing import capture_logs

from tests.support.servers import serving
from tests.support.service import configure, one_pass


def test_another_model_than_usual_is_logged(project):
    names = iter(["big"] * 100)

    def reply(request):
        choice = {"delta": {"content": "A short reply."}, "finish_reason": "stop"}
        event = json.dumps({"model": next(names), "choices": [choice]})
        request.reply(200, f"data: {event}\n\ndata: [DONE]\n\n".encode())

    def warnings():
        with capture_logs() as logs:
            one_pass(project)
        return [(e["usual"], e["named"]) for e in logs if "another model" in e["event"]]

    with serving(reply) as server:
        configure(project, a=(server.url, "m", ""))
        assert warnings() == []
        names = iter(["small"] * 100)
        assert warnings() == [("big", ["small"])]
