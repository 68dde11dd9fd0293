import queue

import grpc
from support import PATIENCE, SETTINGS, Plane, eventually

import fleetward
from fleetward._proto.remediator_pb2 import RemediateRequest, RemediateResponse

CONFIG = """
limits: { detector_wait: 60s }
remediation: { backoff: 10ms }
defaults: { remediator: ours }
"""


def test_the_plane_delivers_retries_and_undoes_a_remedy(tmp_path, name):
    attempts, undone = queue.Queue(8), queue.Queue(8)
    failures = [RuntimeError("not yet")]

    def remediate(remedy):
        attempts.put(remedy)
        if failures:
            raise failures.pop()

    config = tmp_path / "plane.yaml"
    config.write_text(CONFIG)
    with (
        fleetward.serve_remediator("127.0.0.1:0", remediate, undone.put) as server,
        Plane(tmp_path, config, ["--remediator", f"ours=http://127.0.0.1:{server.port}"]) as plane,
        fleetward.connect(plane.url, plane.token, SETTINGS) as client,
    ):
        run = client.agent(name).run()
        for _ in range(4):
            run.emit("tool_result", "locked", tool="unlock", args={"order": 7}, ok=False)

        first, second = attempts.get(timeout=PATIENCE), attempts.get(timeout=PATIENCE)
        assert (first.measure, first.agent, first.run) == ("steer", name, run.id)
        assert second.idempotency_key == first.idempotency_key

        # An undo of a call that is still in flight would wait out that call's deadline.
        eventually(lambda: not plane.call("status").get("pending_remediations"))
        plane.resume(first.request.remedy.id)
        assert undone.get(timeout=PATIENCE).run == run.id


def test_a_remedy_delivered_again_gets_its_first_answer():
    notes = iter(["first", "second"])
    with (
        fleetward.serve_remediator("127.0.0.1:0", lambda _: next(notes)) as server,
        grpc.insecure_channel(
            f"127.0.0.1:{server.port}", [("grpc.enable_http_proxy", 0)]
        ) as channel,
    ):
        remediate = channel.unary_unary(
            "/fleetward.v1.Remediator/Remediate",
            RemediateRequest.SerializeToString,
            RemediateResponse.FromString,
        )
        answers = [remediate(RemediateRequest(idempotency_key=key), PATIENCE).note for key in "aab"]
    assert answers == ["first", "first", "second"]
