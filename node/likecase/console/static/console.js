// What every page shares: calls to the server, feedback, uploads and a shortcut.

/** Resolves to the response, or throws the server's own words. */
export async function send(method, address, body) {
  const isFile = body instanceof Blob;
  const headers = {
    "X-CSRF-Token": document.querySelector("meta[name=csrf]").content,
    "Content-Type": isFile ? "application/octet-stream" : "application/json",
  };
  const response = await fetch(address, { method, headers, body: isFile ? body : JSON.stringify(body) }).catch(() => {
    throw new Error("The node does not answer.");
  });
  if (response.ok) return response;
  if (response.status === 401) location.assign(`/login?next=${encodeURIComponent(location.pathname)}`);
  const { detail } = await response.json().catch(() => ({ detail: response.statusText || "the request failed" }));
  throw new Error(`${detail[0].toUpperCase()}${detail.slice(1)}.`);
}

let toastTimer;

function complain(error) {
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
  await send("PUT", "/api/marks", { ...button.closest(".answer").dataset, ...group.dataset, helpful });
  for (const other of group.children) other.setAttribute("aria-pressed", other === button && !wasPressed);
}

async function upload(input) {
  const state = document.getElementById("upload-state");
  const [file] = input.files;
  const invitation = state.textContent;
  if (!file) return;
  state.textContent = "Opening the image…";
  input.disabled = true;
  try {
    if (file.size > input.dataset.mostMb * 2 ** 20) throw new Error(`The file is larger than ${input.dataset.mostMb} MB.`);
    const { key } = await (await send("POST", "/api/images", file)).json();
    location.assign(`/images/${key}`);
  } finally {
    state.textContent = invitation;
    input.disabled = false;
    input.value = "";
  }
}

document.addEventListener("click", ({ target }) => {
  if (target.matches(".feedback button")) giveFeedback(target).catch(complain);
});

document.getElementById("upload")?.addEventListener("change", ({ target }) => upload(target).catch(complain));

// An echo or a correction can take some seconds.
document.addEventListener("submit", ({ submitter }) => submitter?.setAttribute("aria-busy", "true"));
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
