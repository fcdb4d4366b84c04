const axios = require("axios");
const server = ($vars.APPLIANCE_URL || "").replace(/\/+$/, "");

async function ask(method, path, data) {
  if (!server || !$vars.APPLIANCE_FLOWS_KEY) {
    throw new Error("Add APPLIANCE_URL and APPLIANCE_FLOWS_KEY on Flowise's page Variables.");
  }
  const headers = { Authorization: `Bearer ${$vars.APPLIANCE_FLOWS_KEY}` };
  const reply = await axios({ method, url: `${server}/api/v1${path}`, data, headers, validateStatus: () => true });
  if (reply.status !== 200) throw new Error(reply.data.message || `The server answered ${reply.status}.`);
  return reply.data;
}

// Flowise leaves the placeholder of a field that was not filled in.
const given = (value) => (String(value).includes("$form.") ? "" : String(value).trim());
const list = (value) => given(value).split(/[\s,]+/).filter(Boolean);
const plain = (text) => text.replace(/\s+/g, " ").replace(/[\\`*_[\]<>|$~#]/g, "\\$&");

function whole(value, title) {
  if (!/^[0-9]{1,9}$/.test(given(value))) throw new Error(`Give ${title} as a whole number.`);
  return Number(given(value));
}

const entrants = (model, rivals, benchmarks) => ({
  model: given(model).startsWith("ollama://") ? given(model) : `ollama://${given(model)}`,
  models: list(rivals).filter((name) => name !== "none"),
  benchmarks: list(benchmarks).map((ref) => ({ id: ref.split("/")[0], dataset_version: ref.split("/")[1] })),
});

async function begun(spec) {
  const submission = { spec: JSON.stringify(spec, null, 2) };
  const estimate = await ask("POST", "/estimates", { submission });
  return `${await told(await ask("POST", "/runs", { submission }))}\n\n${plain(estimate.text)}`;
}

function runPath(id) {
  if (!/^\w[\w.-]*$/.test(given(id))) throw new Error("Give a run's name, as the console lists it.");
  return `/runs/${given(id)}`;
}

// Flowise cannot say who approved. So it shows the scan, and the decision is made in the console.
async function told(run) {
  const [name, link] = [plain(run.run_id), `${server}/console/runs/${run.run_id}`];
  if (run.status === "completed") {
    return `${(await ask("GET", `${runPath(run.run_id)}/brief`)).markdown}\n[See ${name} in the console](${link})`;
  }
  if (run.status !== "awaiting_approval") {
    return `**${name} is ${run.status}.** ${plain(run.error || "")}\n\n[Follow it in the console](${link}). The flow "Approval" shows its table once it has ended.`;
  }
  const asked = await ask("GET", `/approvals/${run.approval_id}`);
  const found = asked.findings.map((one) => `- ${plain(`${one.file}${one.line ? `:${one.line}` : ""}: ${one.message}`)}`);
  return [
    `**${name} waits for approval**, because ${plain(asked.needed_because.join(" and "))}.`,
    `Data: ${plain(Object.keys(asked.subject.bundles).join(", "))}.`,
    asked.patch ? `Policy scan of its patch:\n\n${found.join("\n") || "No findings."}` : "It has no patch to scan.",
    `Someone other than ${plain(asked.submitter)} can [decide in the console](${server}/console/approvals/${asked.id})`,
    'Then start it with the flow "Approval".',
  ].join("\n\n");
}
