import { profileChart, signalRows } from "./charts.js";
import { EXAMPLES } from "./examples.js";

const $ = (id) => document.getElementById(id);
let pending = new AbortController();
let drawProfile = () => {};

// Paths are relative, so that the page also works under a reverse proxy's prefix. The key is never stored.
async function call(path, options = {}) {
  const key = $("key").value.trim();
  if (/[^ -~]/.test(key)) throw new Error("An API key has only ASCII characters.");
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
  const reply = await fetch(path, { headers, ...options }).catch(() => {
    throw new Error("The service cannot be reached.");
  });
  if (reply.status === 401) {
    $("key-field").hidden = false;
    throw new Error(key ? "That API key is wrong." : "This service needs its API key.");
  }
  const body = await reply.json().catch(() => null);
  if (!reply.ok || !body) throw new Error(`Not screened: ${body?.error?.message ?? `HTTP ${reply.status}`}.`);
  return body;
}

async function describeService(signal) {
  const info = await call("info", { signal });
  $("identity").textContent = `${info.probe} · ${info.model} · ${info.device}${info.shadow ? " · shadow mode" : ""}`;
  return info;
}

function showEvidence(prompt, evidence) {
  $("evidence-part").hidden = !evidence;
  if (!evidence) return;
  const characters = Array.from(prompt); // offsets count code points, and a string's indices do not
  const piece = (start, end) => characters.slice(start, end).join("");
  const mark = document.createElement("mark");
  mark.textContent = piece(evidence.start, evidence.end);
  $("evidence").replaceChildren(piece(0, evidence.start), mark, piece(evidence.end));
  $("evidence").scrollTop = mark.offsetTop - 80;
}

function showProfile({ profile, tokens }, reference) {
  $("profile-part").hidden = false;
  $("legend").hidden = !profile;
  drawProfile = () =>
    $("profile").replaceChildren(profile ? profileChart(profile, reference, $("profile").clientWidth) : "");
  drawProfile();
  const notes = profile
    ? [
        `Measured on ${profile.tokens < tokens ? "the deciding window of " : ""}${profile.tokens} tokens.`,
        !profile.reliable && "Under 500 tokens the estimate is rough.",
        profile.id.includes(null) && "A gap is a layer with no estimate.",
      ]
    : ["This text has too few tokens for a profile."];
  $("profile-note").textContent = notes.filter(Boolean).join(" ");
}

function show(prompt, result, info) {
  $("result").hidden = false;
  $("verdict").textContent = $("verdict").className = result.verdict;
  $("summary").textContent =
    result.reason ??
    `score ${result.score.toFixed(3)} · threshold ${result.threshold.toFixed(3)} · ${result.tokens} tokens`;
  showEvidence(prompt, result.evidence);
  $("signals-part").hidden = result.score === null;
  $("signals").replaceChildren(...signalRows(result.contributions));
  showProfile(result, info.reference);
}

async function screen(event) {
  event.preventDefault();
  pending.abort(); // the service then drops the earlier request's work
  const { signal } = (pending = new AbortController());
  const prompt = $("prompt").value;
  $("error").hidden = true;
  $("outcome").ariaBusy = $("profile-part").ariaBusy = true;
  try {
    const body = JSON.stringify({ prompt, role: $("role").value });
    const info = await describeService(signal);
    show(prompt, await call("screen", { method: "POST", body, signal }), info);
  } catch (error) {
    if (signal.aborted) return;
    $("error").textContent = error.message;
    $("error").hidden = false;
    $("result").hidden = $("profile-part").hidden = true;
  }
  $("waiting").hidden = !$("result").hidden;
  $("outcome").ariaBusy = $("profile-part").ariaBusy = false;
}

for (const { name, role, text } of EXAMPLES) {
  const button = Object.assign(document.createElement("button"), { type: "button", textContent: name });
  button.addEventListener("click", () => {
    $("prompt").value = text;
    $("role").value = role;
    $("form").requestSubmit();
  });
  $("examples").append(button);
}
$("form").addEventListener("submit", screen);
$("prompt").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) $("form").requestSubmit();
});
addEventListener("resize", () => drawProfile());
describeService().catch(() => {}); // a 401 has revealed the key's field; any other failure shows on first use
