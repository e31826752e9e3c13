import datetime

import pytest

import counterfoil


@pytest.mark.counterfoil(tools={"get_price": {"reads": ["shop.prices"]}})
def test_a_recall_lists_every_finding(counterfoil_server):
    get_price = counterfoil.tool(name="get_price")(lambda: 40)
    for number in range(205):
        with counterfoil.decision("pricing", ref=f"order {number}&x=/?") as run:
            run.answer(get_price())
    client = counterfoil.Client()
    last = client.wait_for_receipt(trace=run.trace_id)
    assert client.status(ref="order 204&x=/?").state == "unaffected"

    yesterday = datetime.datetime.now() - datetime.timedelta(days=1)
    assert client.recall(tool="get_price", until=yesterday).quarantined == 0
    campaign = client.recall(asset="shop.prices", since=yesterday.date(), reason="Bad load")
    assert len({finding.receipt for finding in client.findings(campaign)}) == campaign.quarantined == 205
    status = client.status(last.id)
    assert (status.quarantined, status.findings[0].campaign) == (True, campaign.id)


def test_each_failure_has_its_own_error(counterfoil_server, model):
    client = counterfoil_server.client
    missing = client.status(ref="nothing")
    assert (missing.status, missing.state) == ("not-found", "unknown")
    for error, cause, ask in [
        (counterfoil.NoReceipt, "not-found", lambda: client.wait_for_receipt(ref="nothing", timeout=0)),
        (counterfoil.InvalidRequest, "exactly one", client.status),
        (counterfoil.InvalidRequest, "gpt-9", lambda: client.recall(model="gpt-9")),
        (counterfoil.InvalidRequest, "as http://", lambda: counterfoil.Client("localhost:8470")),
        (counterfoil.InvalidRequest, "copy it again", lambda: counterfoil.Client(token="a\nb")),
        (counterfoil.NotFound, "abcd", lambda: client.findings("abcd")),
        (counterfoil.NotAuthorized, "COUNTERFOIL_TOKEN", lambda: counterfoil.Client(token="cft_x").status(ref=1)),
        (counterfoil.NotFound, "404", lambda: counterfoil.Client(model.env["OPENAI_BASE_URL"]).status(ref=1)),
    ]:
        with pytest.raises(error, match=cause):
            ask()

    counterfoil_server.stop()
    counterfoil_server.start()
    assert client.status(ref="nothing") == missing  # on a new connection
    counterfoil_server.stop()
    with pytest.raises(counterfoil.Unavailable, match="cannot reach"):
        client.status(ref="nothing")


def test_verify_runs_the_verifier(counterfoil_server, tmp_path, monkeypatch):
    with counterfoil.decision("pricing") as run:
        run.answer("yes")
    (receipt,) = counterfoil_server.receipts()
    monkeypatch.chdir(tmp_path)
    bundle, trust = tmp_path / "--bundle.jsonl", counterfoil_server.home / "trust.json"
    counterfoil_server.run("export", "--out", bundle)

    result = counterfoil.verify(bundle.name, trust=trust, complete=True)
    assert result and [(check.id, check.kind) for check in result.checks] == [(receipt.id, "run")]
    forged = counterfoil.verify(bundle.read_bytes().replace(b"pricing", b"another"), trust=trust)
    assert not forged and forged.checks[0].verdict == "invalid" and forged.checks[0].reasons
    monkeypatch.setenv("COUNTERFOIL_HOME", str(counterfoil_server.home))
    assert counterfoil.verify(bundle)
    with pytest.raises(counterfoil.InvalidRequest, match="absent.jsonl"):
        counterfoil.verify("absent.jsonl", trust=trust)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(counterfoil.Unavailable, match="not on PATH"):
        counterfoil.verify(bundle, trust=trust)
