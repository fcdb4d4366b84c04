"""The section that shows what each model was sent."""

from appliance.report.document import Block, Code, Heading, Paragraph, Quoted, Section, Table
from appliance.report.words import capital
from appliance.schema.results import Results


def settings(results: Results) -> Section:
    blocks: list[Block] = []
    for sent in results.settings:
        rows = [
            [
                Code(one.name),
                Code(one.shown),
                Quoted(f"{one.source} ({one.note})" if one.note else one.source),
            ]
            for one in sent.settings
        ]
        blocks += [Heading(f"{capital(sent.role)}: {sent.model}"), Table(["Setting", "Value", "From"], rows)]
    lead = Paragraph("An option that is not listed was not sent, so Ollama's own default applied.")
    return Section("What each model was sent", blocks and [lead, *blocks])
