"""The manual's Python examples, read from its pages."""

import re

from conftest import CHECKOUT, eventually


def test_the_examples_do_what_their_pages_say(keeper, capsys):
    def run(page):
        scope = {}
        for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
            exec(compile(code.replace('"lobby"', '"lab"'), page, "exec"), scope)
        return scope

    run(CHECKOUT / "README.md")
    assert keeper["/room/ball"].position == (0, 1.5, 0)

    scopes = {page.name: run(page) for page in CHECKOUT.glob("docs/*.md")}
    assert keeper["/room/ball"].properties["colour"] == "red"
    assert "/room/ball (0.0, 1.5, 0.0)" in capsys.readouterr().out
    swarm = keeper.batch(keeper[f"/swarm/{n}"] for n in range(1000))
    assert (swarm.get_poses()[0] == scopes["python.md"]["positions"]).all()
    eventually(lambda: "/room/shadow" not in keeper)
