// Drawing a box on an image by mouse, pen, finger or keyboard. A box is in the image's own pixels.

import { send } from "./console.js";

const [frame, stage, outline, result, zooms] = ["window", "stage", "box", "result", "zoom"].map((id) => document.getElementById(id));
const picture = stage.querySelector("img");
const width = Number(stage.dataset.width);
const height = Number(stage.dataset.height);
const LEAST_SCREEN_PIXELS = 6;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

let box = null;
let drag = null;
let zoom = 1;
let searches = 0;

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

function show(next) {
  box = next;
  outline.hidden = !box;
  if (!box) return;
  Object.assign(outline.style, {
    left: `${(100 * box.x) / width}%`,
    top: `${(100 * box.y) / height}%`,
    width: `${(100 * box.width) / width}%`,
    height: `${(100 * box.height) / height}%`,
  });
}

async function search() {
  const mine = ++searches;
  // The box stays in the address, so that the search is still there on coming back from a case.
  history.replaceState(null, "", `#${[box.x, box.y, box.width, box.height]}`);
  result.setAttribute("aria-busy", "true");
  try {
    const gallery = await (await send("POST", `/images/${stage.dataset.key}/search`, box)).text();
    if (mine === searches) result.innerHTML = gallery;
    // The image stays in place while a long gallery scrolls past, and the new vote is at the gallery's top.
    if (mine === searches && result.getBoundingClientRect().top < 0) scrollTo(0, 0);
  } catch (error) {
    const notice = Object.assign(document.createElement("p"), { className: "notice bad", textContent: error.message });
    if (mine === searches) result.replaceChildren(notice);
  }
  if (mine === searches) result.removeAttribute("aria-busy");
}

function fit() {
  if (!picture.naturalWidth) return;
  const fitting = Math.min(frame.offsetWidth - 2, ((frame.offsetHeight - 2) * picture.naturalWidth) / picture.naturalHeight);
  stage.style.width = `${Math.floor(fitting * zoom)}px`;
}

function pointOf(event) {
  const shown = stage.getBoundingClientRect();
  return [
    Math.round(clamp((event.clientX - shown.left) / shown.width, 0, 1) * width),
    Math.round(clamp((event.clientY - shown.top) / shown.height, 0, 1) * height),
  ];
}

function abandon() {
  if (drag) show(drag.before);
  drag = null;
}

stage.addEventListener("pointerdown", (event) => {
  // A second finger pans or zooms.
  if (!event.isPrimary || event.button !== 0) return abandon();
  drag = { from: pointOf(event), before: box };
  stage.setPointerCapture(event.pointerId);
});

stage.addEventListener("pointermove", (event) => {
  if (!drag) return;
  const [[x0, y0], [x1, y1]] = [drag.from, pointOf(event)];
  show({ x: Math.min(x0, x1), y: Math.min(y0, y1), width: Math.abs(x1 - x0), height: Math.abs(y1 - y0) });
});

stage.addEventListener("pointerup", () => {
  const drawn = drag && box !== drag.before && Math.min(box.width, box.height);
  if (!drawn || (drawn * stage.offsetWidth) / width < LEAST_SCREEN_PIXELS) return abandon();
  drag = null;
  search();
});

stage.addEventListener("pointercancel", abandon);

stage.addEventListener("keydown", (event) => {
  if (event.key === "Escape") abandon();
  if (event.key === "Enter" && box) search();
  if (!ARROWS[event.key] || event.altKey || event.metaKey) return;
  event.preventDefault();
  const step = Math.max(1, Math.round(width / 100 / zoom));
  const [across, down] = ARROWS[event.key].map((sign) => sign * step);
  if (!box) {
    const side = Math.ceil(Math.min(width, height) / 10);
    show({ x: Math.round((width - side) / 2), y: Math.round((height - side) / 2), width: side, height: side });
  } else if (event.shiftKey) {
    show({ ...box, width: clamp(box.width + across, step, width - box.x), height: clamp(box.height + down, step, height - box.y) });
  } else {
    show({ ...box, x: clamp(box.x + across, 0, width - box.width), y: clamp(box.y + down, 0, height - box.height) });
  }
  outline.scrollIntoView({ block: "nearest", inline: "nearest" });
});

zooms.addEventListener("click", ({ target }) => {
  if (!target.value) return;
  zoom = Number(target.value);
  for (const button of zooms.children) button.setAttribute("aria-pressed", button === target);
  fit();
  const [x, y] = box ? [(box.x + box.width / 2) / width, (box.y + box.height / 2) / height] : [0.5, 0.5];
  frame.scrollTo(x * stage.offsetWidth - frame.clientWidth / 2, y * stage.offsetHeight - frame.clientHeight / 2);
});

picture.addEventListener("load", fit);
new ResizeObserver(fit).observe(frame, { box: "border-box" });

const given = location.hash.slice(1).split(",").map(Number);
if (given.length === 4 && given.every(Number.isFinite)) {
  show({ x: given[0], y: given[1], width: given[2], height: given[3] });
  search();
}
