import threading
from contextlib import contextmanager

import httpx
import pytest
from aiohttp import web
from anyio.from_thread import start_blocking_portal

from appliance.ollama.listening import listening_app
from appliance.papers import builtin, grobid, server, tei
from appliance.papers.extractor.reading import read
from appliance.papers.limits import Flaw, Unreadable
from appliance.schema.errors import ApplianceError
from support.pdfs import pdf
from support.terminal import until

# In the shape of GROBID's own output.
TEI = b"""<?xml version="1.0" encoding="UTF-8"?>
<TEI xml:space="preserve" xmlns="http://www.tei-c.org/ns/1.0"><teiHeader><fileDesc>
<titleStmt><title level="a" type="main">Tickets &amp; models</title></titleStmt>
<publicationStmt><date type="published" when="2016-03-08">8 March 2016</date></publicationStmt>
<sourceDesc><biblStruct><analytic>
  <author>
  <persName><roleName>Dr</roleName><forename type="first">Ada</forename><forename type="middle">K</forename
  ><surname>De Roe</surname></persName><email>a@example.org</email></author>
  <author><affiliation><orgName>Mail University</orgName></affiliation></author>
</analytic><idno type="MD5">AB</idno><idno type="DOI">10.5555/t.1</idno></biblStruct></sourceDesc></fileDesc>
<encodingDesc><appInfo><application version="0.8.2" ident="GROBID"/></appInfo></encodingDesc>
<profileDesc><abstract><div><p><s coords="1,5,5,9,9">We sort tickets.</s></p></div></abstract></profileDesc>
</teiHeader><facsimile><surface n="1"/><surface n="2"/><surface n="3"/><surface n="4"/></facsimile>
<text><body><div><head n="1" coords="2,5,5,9,9">Methods</head>
<p><s coords="2,5,5,9,9;3,5,5,9,9">As in <ref type="bibr">[1]</ref>, we try.</s>
<s coords="3,5,5,9,9">It works.</s></p>
</div></body><back><div type="references"><listBibl>
<biblStruct xml:id="b0"><analytic><title level="a" type="main">On mail</title>
<author><persName><forename type="first">B</forename><surname>Poe</surname></persName></author>
<idno type="DOI">10.5555/m.2</idno></analytic><monogr><title level="j">Post</title>
<imprint><date type="published" when="1999"/></imprint></monogr>
<note type="raw_reference">Poe B. On mail.</note></biblStruct>
<biblStruct xml:id="b1"><monogr><title level="m">A book</title>
<author><persName><surname>Doe</surname></persName></author>
<imprint><date/></imprint></monogr></biblStruct>
</listBibl></div></back></text></TEI>"""


@contextmanager
def serving(app):
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(listening_app(app, "127.0.0.1", 0, None)) as url,
    ):
        yield url


def scripted(*answers, forms=None):
    waiting = list(answers)

    async def answer(request):
        form = await request.post()
        if forms is not None:
            forms.append(
                {name: form.getall(name) for name in form if name != "input"}
                | {"input": form["input"].file.read()}
            )
        status, body = waiting.pop(0)
        return web.Response(status=status, body=body)

    app = web.Application()
    app.router.add_post("/api/processFulltextDocument", answer)
    return serving(app)


def test_grobid_is_asked_to_call_nobody_and_again_while_it_is_busy(monkeypatch):
    monkeypatch.setattr(grobid, "_PAUSES", (0, 0))
    forms, sent = [], pdf()
    with scripted((503, b""), (200, TEI), forms=forms) as url:
        paper, reader = grobid.extract(url, sent)

    assert [(form["input"], form["consolidateHeader"]) for form in forms] == [(sent, ["0"])] * 2
    assert (paper.title, paper.doi, paper.year, paper.pages) == ("Tickets & models", "10.5555/t.1", 2016, 4)
    assert (paper.authors, reader) == (("Ada K De Roe",), "GROBID")
    assert [(s.heading, one.page, one.text) for s in paper.sections for one in s.stretches] == [
        ("Abstract", 1, "We sort tickets."),
        ("Methods", 2, "As in [1], we try."),
        ("Methods", 3, "It works."),
    ]
    assert [tuple(dict(one).values()) for one in paper.references] == [
        ("Poe B. On mail.", 1999, ("B Poe",), "On mail", "10.5555/m.2"),
        ("Doe. A book", None, ("Doe",), "A book", None),
    ]


@pytest.mark.parametrize(
    ("status", "body", "words"),
    [
        (204, b"", "as with a scan"),
        (500, b"[NO_BLOCKS] PDF parsing resulted in empty content", "as with a scan"),
        (500, b"[BAD_INPUT_DATA] PDF to XML conversion failed", "is damaged"),
        (500, b"[GENERAL] An exception", "HTTP 500"),
        (200, b"<html>Welcome</html>", "does not answer as GROBID does"),
        (200, b'<!DOCTYPE x [<!ENTITY a "b">]>' + TEI.partition(b"\n")[2], "does not answer as GROBID does"),
    ],
)
def test_each_of_grobids_failures_has_its_message(status, body, words):
    with scripted((status, body)) as url, pytest.raises(ApplianceError, match=words):
        grobid.extract(url, pdf())


def test_the_served_extractor_gives_what_the_local_one_does():
    with serving(server.application(1)) as url, httpx.Client(trust_env=False) as http:
        assert http.get(f"{url}/api/isalive").text == "true"
        assert grobid.extract(url, pdf()) == (read(pdf()), tei.BUILT_IN)
        with pytest.raises(Unreadable) as raised:
            grobid.extract(url, pdf(password="secret"))
        assert raised.value.flaw is Flaw.ENCRYPTED
        assert http.post(url + grobid.ROUTE, content=pdf()).status_code == 400
        assert http.post(url + grobid.ROUTE, files={"other": pdf()}).status_code == 400


def test_the_served_extractor_says_when_it_is_busy(monkeypatch):
    begun, go_on = threading.Event(), threading.Event()
    monkeypatch.setattr(builtin, "extract", lambda raw: (begun.set(), go_on.wait(60), tei.read(TEI)[0])[2])
    with serving(server.application(1)) as url, httpx.Client(trust_env=False) as http:
        first = threading.Thread(target=grobid.extract, args=(url, pdf()))
        first.start()
        until(begun.is_set)
        assert http.post(url + grobid.ROUTE, files={"input": pdf()}).status_code == 503
        go_on.set()
        first.join()
        assert http.post(url + grobid.ROUTE, files={"input": pdf()}).status_code == 200
