"""The Python in the manual runs as it is printed. nightly/test_frameworks.py runs the rest of it."""

GUIDE = "docs/guides/python.md"
FRAMEWORKS = {"LangGraph", "OpenAI Agents", "Pydantic AI", "Google ADK"}


def test_the_guide(counterfoil_server, python, manual):
    blocks = manual(GUIDE)
    assert FRAMEWORKS <= blocks.keys()
    test = blocks.pop("Testing your agent")
    done = python("\n".join(code for heading, code in blocks.items() if heading not in FRAMEWORKS))

    assert "at-risk Order 1042" in done.stdout and "The result for the model: " in done.stdout
    assert "Refunded" not in done.stdout
    quickstart = counterfoil_server.receipts()[0]
    assert (quickstart.models, quickstart.tools, quickstart.gaps) == (["gpt-4o"] * 2, ["get_price"], ())

    agent = blocks["Quickstart"].partition("\nprint(")[0]
    assert "1 passed" in python(agent + test, "-m", "pytest", "-p", "counterfoil._pytest", "program.py").stdout
