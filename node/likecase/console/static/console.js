// What every page shares: calls to the server, feedback, uploads, forms and shortcuts.

/** Resolves to the response, or throws the server's own words. */
export async function send(method, address, body) {
  const headers = { "X-CSRF-Token": document.querySelector("meta[name=csrf]").content };
  if (body instanceof Blob) headers["Content-Type"] = "application/octet-stream";
  else if (body && !(body instanceof FormData)) [headers["Content-Type"], body] = ["application/json", JSON.stringify(body)];
  const response = await fetch(address, { method, headers, body }).catch(() => {
    throw new Error("The node does not answer.");
  });
  if (response.ok) return response;
  if (response.status === 401) location.assign(`/login?next=${encodeURIComponent(location.pathname + location.search)}${location.hash}`);
  const { detail } = await response.json().catch(() => ({ detail: response.statusText || "the request failed" }));
  throw new Error(`${detail[0].toUpperCase()}${detail.slice(1)}.`);
}

let toastTimer;

export function complain(error) {
  const toast = document.getElementById("toast");
  toast.textContent = error.message;
  toast.hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (toast.hidden = true), 10000);
}

async function giveFeedback(button) {
  const group = button.parentElement;
  const wasPressed = button.getAttribute("aria-pressed") === "true";
  const helpful = wasPressed ? null : button.value === "true";
  // The buttons of an open match lie beside the gallery.
  const search = button.closest("[data-query]") ?? document.querySelector("[data-query]");
  const { query, box } = search.dataset;
  await send("PUT", "/api/marks", { query, box, ...group.dataset, helpful });
  for (const other of [...group.children, ...search.querySelectorAll(`.feedback[data-reference="${group.dataset.reference}"] > *`)]) {
    other.setAttribute("aria-pressed", other.value === String(helpful));
  }
}

async function upload(input) {
  const state = document.getElementById("upload-state");
  const files = [...input.files];
  const invitation = state.textContent;
  if (!files.length) return;
  state.textContent = "Opening the image…";
  input.disabled = true;
  try {
    const size = files.reduce((sum, file) => sum + file.size, 0);
    if (size > input.dataset.mostMb * 2 ** 20) throw new Error(`The upload is larger than ${input.dataset.mostMb} MB.`);
    const form = new FormData();
    for (const file of files) form.append("files", file, "file");
    const { key } = await (await send("POST", "/api/images", files.length > 1 ? form : files[0])).json();
    location.assign(`/images/${key}`);
  } finally {
    state.textContent = invitation;
    input.disabled = false;
    input.value = "";
  }
}

document.addEventListener("click", ({ target, detail }) => {
  // The second click of a double click would take the feedback back.
  if (target.matches(".feedback button") && detail < 2) giveFeedback(target).catch(complain);
});

document.getElementById("upload")?.addEventListener("change", ({ target }) => upload(target).catch(complain));

// An echo or a correction can take some seconds, and is not sent again meanwhile.
document.addEventListener("submit", (event) => {
  if (event.submitter?.hasAttribute("aria-busy")) event.preventDefault();
  event.submitter?.setAttribute("aria-busy", "true");
});
addEventListener("pageshow", () => document.querySelectorAll("[aria-busy]").forEach((one) => one.removeAttribute("aria-busy")));

document.addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    document.getElementById("sought")?.focus();
  } else if (event.key === "Enter" && !event.shiftKey && !event.isComposing && event.target.matches(".words textarea")) {
    event.preventDefault();
    event.target.form.requestSubmit();
  }
});

// The server never sees an address's fragment. A redirect keeps that of the form, and with it a drawn box.
document.getElementById("login")?.setAttribute("action", `/login${location.hash}`);

// The tab's own history keeps what was typed and which reports were opened, in case the console has restarted.
const typed = document.querySelector("[data-remember]")?.dataset;
const remember = (more) => history.replaceState({ ...history.state, ...more }, "");
if (typed?.words) {
  remember({ words: typed.words });
  for (const id of history.state.opened ?? []) document.getElementById(id)?.setAttribute("open", "");
  document.addEventListener("toggle", () => remember({ opened: [...document.querySelectorAll("details[open]")].map(({ id }) => id) }), true);
} else if (typed && "expired" in typed && history.state?.words) {
  const field = Object.assign(document.getElementById(typed.remember), { value: history.state.words });
  fetch(field.form.action, { method: "POST", body: new URLSearchParams(new FormData(field.form)) }).then(({ url }) => location.replace(url));
}
