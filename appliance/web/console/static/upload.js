// The file's own input has no name, so no form ever carries it to the server.
"use strict";
{
  const [form, picker, problem, sent, step, button] = ["upload", "file", "problem", "sent", "step", "import"].map((id) =>
    document.getElementById(id),
  );

  const post = async (address, fields) => {
    const reply = await fetch(address, { method: "POST", headers: { "X-CSRF-Token": fields.get("csrf") }, body: fields }).catch(() => null);
    if (reply?.ok) return reply;
    const said = await reply?.json().catch(() => null);
    throw new Error(said?.message ?? "The server does not answer. See under Eval sets whether the import was done.");
  };

  // The form that `evalsets/keys.py` reads. A store may keep what it is told to delete, so it never sees the file in clear.
  const encrypted = async ({ key, header }, file) => {
    const raw = Uint8Array.from(key.match(/../g), (pair) => parseInt(pair, 16));
    const secret = await crypto.subtle.importKey("raw", raw, "AES-GCM", false, ["encrypt"]);
    const [additionalData, iv] = [new TextEncoder().encode(header), crypto.getRandomValues(new Uint8Array(12))];
    const content = await file.arrayBuffer().catch(() => {
      throw new Error(`${file.name} cannot be read. If you have changed it, choose it again.`);
    });
    return new Blob([additionalData, iv, await crypto.subtle.encrypt({ name: "AES-GCM", iv, additionalData }, secret, content)]);
  };

  const put = ({ put: address, headers }, file) =>
    new Promise((resolve, reject) => {
      const request = new XMLHttpRequest();
      const host = new URL(address, location).host;
      request.open("PUT", address);
      for (const [name, value] of Object.entries(headers)) request.setRequestHeader(name, value);
      request.upload.onprogress = (event) => (sent.value = event.loaded / event.total);
      request.onload = () => (request.status < 300 ? resolve() : reject(new Error(`${host} refuses the file (HTTP ${request.status}). Try again.`)));
      request.onerror = () =>
        reject(new Error(`The file did not reach ${host}. Ask an admin whether this browser can reach and trust that address.`));
      request.send(file);
    });

  // Each reading sends the file again, so that none lies in the store while the form is open.
  const read = async (ending, doing) => {
    const [file] = picker.files;
    const fields = new URLSearchParams(new FormData(form));
    fields.set("file_name", file.name);
    fields.set("size", file.size);
    [form.ariaBusy, button.disabled, problem.hidden, sent.hidden, step.textContent] = ["true", true, true, false, "Uploading…"];
    try {
      if (!isSecureContext)
        throw new Error("A browser encrypts the file only over HTTPS or on localhost. Ask an admin for TLS, or use `appliance evalset import`.");
      const slot = await (await post(form.action, fields)).json();
      await put(slot, await encrypted(slot, file));
      sent.removeAttribute("value");
      step.textContent = doing;
      return new DOMParser().parseFromString(await (await post(slot.finish + ending, fields)).text(), "text/html");
    } catch (error) {
      [problem.textContent, problem.hidden] = [error.message, false];
    } finally {
      [form.ariaBusy, sent.hidden, step.textContent] = [null, true, ""];
    }
  };

  const offered = (page) => [...page.querySelectorAll("[name=column]")].map((column) => column.value).join("\n");
  let stale = false;
  const check = async () => {
    stale = true;
    if (!picker.files.length || !button || form.ariaBusy === "true") return;
    while (stale) {
      stale = false;
      document.getElementById("preview").replaceChildren();
      const page = await read("/check", "A worker is reading it…");
      if (!page || stale) continue;
      const columns = page.getElementById("columns");
      if (offered(page) !== offered(form) || !offered(form)) {
        document.getElementById("columns").replaceWith(columns);
        stale = "guessed" in columns.dataset;
      }
      if (stale) continue;
      button.disabled = !("sound" in page.getElementById("preview").dataset);
      document.getElementById("preview").replaceWith(page.getElementById("preview"));
    }
  };

  const [name, version] = ["name", "version"].map((field) => form.elements.namedItem(field));
  const versions = new Map(Object.entries(JSON.parse(form.dataset.versions)));
  const proposeVersion = () => (version.value = versions.get(name.value.trim()) ?? "1");
  let proposed = "";
  name.addEventListener("input", proposeVersion);
  picker.addEventListener("change", () => {
    const [file] = picker.files;
    document.getElementById("columns").replaceChildren();
    if (!file || (name.value && name.value !== proposed)) return;
    name.value = proposed = file.name.normalize("NFD").replace(/\p{M}|\.[^.]*$/gu, "").replace(/[^A-Za-z0-9._-]+/g, "_").replace(/^[._-]+/, "") || "upload";
    proposeVersion();
  });

  // These do not change what is read.
  const terms = ["name", "version", "description", "retention_days", "no_approval", "training", "public_names"];
  form.addEventListener("change", ({ target }) => {
    if (!target.dataset.into && !(terms.includes(target.name) && document.querySelector("#preview[data-sound] *"))) check();
  });

  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (form.ariaBusy === "true" || button.disabled) return;
    const page = await read("", "A worker is importing it…");
    button.disabled = false;
    if (!page) return;
    const main = document.getElementById("main");
    main.replaceChildren(...page.body.childNodes);
    main.focus();
  });
}
