// The file's own input has no name, so no form ever carries it to the server.
"use strict";
{
  const [form, picker, problem, sent, step, columns] = ["upload", "file", "problem", "sent", "step", "columns"].map((id) =>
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

  picker.addEventListener("change", async () => {
    const [file] = picker.files;
    if (!file) return;
    const name = form.elements.namedItem("name");
    name.value ||= file.name.normalize("NFD").replace(/\p{M}|\.[^.]*$/gu, "").replace(/[^A-Za-z0-9._-]+/g, "_").replace(/^[._-]+/, "");
    // Only suggestions, and they stay in the browser. The worker reads the file properly.
    const header = /\.[ct]sv$/i.test(file.name) ? (await file.slice(0, 4096).text()).split(/[\r\n]/)[0] : "";
    columns.replaceChildren(...header.split(/[,;\t]/).filter(Boolean).map((title) => new Option(title.replace(/["\0\ufffd]/g, "").trim())));
  });

  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (form.ariaBusy === "true") return;
    const [file] = picker.files;
    const fields = new URLSearchParams(new FormData(form));
    fields.set("file_name", file.name);
    fields.set("size", file.size);
    [form.ariaBusy, problem.hidden, sent.hidden, step.textContent] = ["true", true, false, "Uploading…"];
    try {
      if (!isSecureContext)
        throw new Error("A browser encrypts the file only over HTTPS or on localhost. Ask an admin for TLS, or use `appliance evalset import`.");
      const slot = await (await post(form.action, fields)).json();
      await put(slot, await encrypted(slot, file));
      sent.removeAttribute("value");
      step.textContent = "A worker is importing it…";
      const result = new DOMParser().parseFromString(await (await post(slot.finish, fields)).text(), "text/html");
      const main = document.getElementById("main");
      main.replaceChildren(...result.body.childNodes);
      main.focus();
    } catch (error) {
      [problem.textContent, problem.hidden] = [error.message, false];
    }
    [form.ariaBusy, sent.hidden, step.textContent] = [null, true, ""];
  });
}
