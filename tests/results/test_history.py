from support.terminal import knows, tickets


def test_a_real_drop_is_marked_and_noise_is_not(desk):
    desk.evalset(rows=tickets(150))
    for step, share in enumerate((0.9, 0.89, 0.6, 0.6)):
        if step == 3:
            desk.evalset(rows=tickets(150, first=20), version="2")
        desk.ollama.models["small"]["digest"] = str(min(step, 2)) * 64
        desk.ollama.script = knows({"small": share})
        desk.run()
    desk.run(decoding={"temperature": 0.5})
    *points, other = desk.json("runs", "history", "tickets", "--plot", "history.png")
    assert [(one["version"], one["digest"][0], one["dropped"]) for one in points] == [
        ("1", "0", False),
        ("1", "1", False),
        ("1", "2", True),
        ("2", "2", False),
    ]
    assert (points[0]["configuration"], other["configuration"], other["change"]) == (
        "small #1",
        "small #2",
        None,
    )
    assert (desk.folder / "history.png").read_bytes().startswith(b"\x89PNG")
    assert desk.appliance("runs", "history", "tickets").stdout.count("DROP") == 1
