// Estimates a run while its form is filled in.
"use strict";
{
  const form = document.getElementById("new");
  const panel = document.getElementById("estimate");
  let asked = 0;

  const estimate = async () => {
    const fields = new URLSearchParams(new FormData(form));
    const chosen = fields.has("benchmarks") || fields.has("gates") || fields.get("spec").trim();
    if (!chosen || !form.querySelector("button.primary")) return;
    const mine = ++asked;
    const note = Object.assign(document.createElement("p"), { className: "note bad" });
    panel.ariaBusy = "true";
    let shown = [note];
    try {
      const headers = { "X-Live": "1", "X-CSRF-Token": fields.get("csrf") };
      const reply = await fetch(form.action, { method: "POST", headers, body: fields });
      if (reply.ok) shown = new DOMParser().parseFromString(await reply.text(), "text/html").body.childNodes;
      else note.textContent = (await reply.json()).message;
    } catch {
      note.textContent = "The server does not answer.";
    }
    if (mine !== asked) return;
    panel.replaceChildren(...shown);
    panel.ariaBusy = null;
  };
  form.addEventListener("change", estimate);

  const spareBaseline = () => {
    for (const rival of form.querySelectorAll("[name=rivals]")) rival.disabled = rival.value === form.elements.model.value;
  };
  form.elements.model?.addEventListener("change", spareBaseline);
  spareBaseline();

  estimate();
}
