"""An agent with no framework gets stuck, is steered, and is then paused. It needs no model key."""

import fleetward

client = fleetward.connect()
agent = client.agent("billing", version="1.4", labels={"team": "payments"})


@agent.tool
def unlock(order: int) -> str:
    raise RuntimeError(f"order {order} is locked")


def think(model: str, messages: list[str]) -> str:
    """Stands in for a model that never learns."""
    return "unlock order 7"


messages = ["Refund order 7"]
try:
    with agent.run(messages[0]) as run:
        for _ in range(50):
            with run.check_model("gpt-5", messages[-1]) as permit:
                for steer in permit.take_steers():
                    print("steered:", steer)
                    messages.append(steer)
                permit.succeeded(think(permit.model, messages), usage={"input_tokens": 900})
            try:
                messages.append(unlock(7))
            except (RuntimeError, fleetward.Denied) as failure:
                messages.append(str(failure))
except fleetward.Paused as pause:
    print("stopped:", pause)
