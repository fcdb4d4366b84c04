// Keeps a page's live parts fresh. Every page but the upload also works without scripts.
"use strict";
{
  const main = document.getElementById("main");
  const drawn = new Map([...main.querySelectorAll("[data-live]")].map((part) => [part.id, part.innerHTML]));
  let asked = 0;
  let timer;

  // So that a reload asks for the page, and does not send a form again.
  if (main.dataset.address) history.replaceState(null, "", main.dataset.address);

  const swap = (part, fresh) => {
    const focused = part.contains(document.activeElement) && document.activeElement.id;
    const { scrollLeft, scrollTop } = part.querySelector("#canvas") ?? {};
    drawn.set(part.id, fresh.innerHTML);
    part.replaceChildren(...fresh.childNodes);
    part.querySelector("#canvas")?.scrollTo(scrollLeft, scrollTop);
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  };

  const refresh = async () => {
    const mine = ++asked;
    try {
      const reply = await fetch(location.href, { headers: { "X-Live": "1" } });
      if (reply.redirected) return location.assign(reply.url);
      if (!reply.ok) throw new Error(reply.statusText);
      const page = new DOMParser().parseFromString(await reply.text(), "text/html");
      if (mine !== asked) return;
      for (const part of main.querySelectorAll("[data-live]")) {
        const fresh = page.getElementById(part.id);
        if (fresh && fresh.innerHTML !== drawn.get(part.id)) swap(part, fresh);
      }
      main.dataset.every = page.getElementById("main").dataset.every ?? "";
      document.getElementById("offline").hidden = true;
    } catch {
      document.getElementById("offline").hidden = false;
    }
    schedule();
  };

  const schedule = () => {
    clearTimeout(timer);
    if (main.dataset.every) timer = setTimeout(() => (document.hidden ? schedule() : refresh()), 1000 * main.dataset.every);
  };
  schedule();

  const badge = document.getElementById("waiting");
  const count = async () => {
    const reply = document.hidden ? null : await fetch(badge.dataset.from, { redirect: "manual" }).catch(() => null);
    if (reply?.ok) badge.hidden = (badge.textContent = await reply.text()) === "0";
    setTimeout(count, 5000);
  };
  if (badge) setTimeout(count, 5000);

  // What was filled in outlasts a trip to the sign-in page, in this tab alone.
  const fields = [...main.querySelectorAll("form [name]:not([type=hidden], button)")];
  if (!document.getElementById("sign-in-secret")) {
    const kept = JSON.parse(sessionStorage.getItem("filled"));
    sessionStorage.removeItem("filled");
    if (kept?.path === location.pathname && /\/sign-in\b/.test(document.referrer)) {
      for (const field of fields) {
        const own = kept.entries.filter(([name]) => name === field.name).map(([, value]) => value);
        if (field.matches("[type=checkbox], [type=radio]")) field.checked = own.includes(field.value);
        else if (own.length) field.value = own[0];
        if (field.matches("textarea") && field.value) field.closest("details")?.toggleAttribute("open", true);
      }
    }
    let leaving = false;
    document.querySelector(".own form")?.addEventListener("submit", () => (leaving = true));
    addEventListener("pagehide", () => {
      const entries = fields.filter((field) => field.checked || !field.matches("[type=checkbox], [type=radio]"));
      if (!leaving) sessionStorage.setItem("filled", JSON.stringify({ path: location.pathname, entries: entries.map((field) => [field.name, field.value]) }));
    });
  }

  for (const picker of main.querySelectorAll("[data-into]")) {
    picker.hidden = false;
    picker.addEventListener("change", async () => {
      if (!picker.files.length) return;
      const bytes = new Uint8Array(await picker.files[0].slice(0, 4 << 20).arrayBuffer());
      // PowerShell's ">" writes UTF-16.
      const encoding = { "255,254": "utf-16le", "254,255": "utf-16be" }[bytes.slice(0, 2)] ?? "utf-8";
      const into = document.getElementById(picker.dataset.into);
      into.value = new TextDecoder(encoding).decode(bytes);
      into.dispatchEvent(new Event("change", { bubbles: true }));
    });
  }

  addEventListener("click", (event) => {
    const link = event.target.closest("[data-swap]");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    history.replaceState(null, "", link.getAttribute("href"));
    refresh();
  });

  addEventListener("keydown", (event) => {
    const search = document.querySelector("[aria-keyshortcuts='/']");
    if (event.key === "/" && search && !event.target.closest("input, textarea, select")) {
      event.preventDefault();
      search.focus();
    }
  });

  // A second click would start a second run.
  addEventListener("submit", (event) => {
    const form = event.target;
    if (event.defaultPrevented || form.method !== "post") return;
    if (form.ariaBusy === "true") return event.preventDefault();
    form.ariaBusy = "true";
    // A download, or the browser's Back button, leaves the page as it was.
    setTimeout(() => (form.ariaBusy = null), 5000);
  });

  for (const button of document.querySelectorAll("[data-copy]")) {
    const source = document.getElementById(button.dataset.copy);
    source.addEventListener("focus", () => source.select());
    button.hidden = !navigator.clipboard;
    button.addEventListener("click", () => navigator.clipboard.writeText(source.value).then(() => (button.textContent = "Copied")));
  }

  const secret = document.getElementById("sign-in-secret");
  if (secret && location.hash.startsWith("#mas_")) {
    secret.value = location.hash.slice(1);
    history.replaceState(null, "", location.pathname);
  }
}
