// The pages with a viewer: a case, the cases like it, and an image to draw on.
// The box and the open match stay in the address, so that Back, reload and a new login all return to them.

import { Comparison } from "./comparison.js";
import { send } from "./console.js";
import { Raster } from "./raster.js";
import { Viewer, pictureSource } from "./viewer.js";

const [root, result, panel] = ["own", "result", "comparison"].map((id) => document.getElementById(id));
const { key, display, pictures } = JSON.parse(root.dataset.shows);
const viewer = new Viewer(root);
const comparison = panel && new Comparison(viewer, result, panel);
let searched = null;

async function load(slice) {
  const response = await send("GET", `/api/images/${key}/pixels?slice=${slice}`);
  return new Raster(new Uint16Array(await response.arrayBuffer()), display.width, display.height);
}

function remember() {
  const { x, y, width, height, slice } = searched ?? {};
  const box = searched ? [x, y, width, height, ...(display.slices > 1 ? [slice] : [])] : "";
  history.replaceState(null, "", `#${box}${comparison.reference ? `/${comparison.reference}` : ""}`);
}

async function search() {
  const mine = (searched = viewer.box);
  const { slice, ...box } = mine;
  comparison.close({ stay: true });
  remember();
  result.setAttribute("aria-busy", "true");
  try {
    const gallery = await (await send("POST", `/images/${key}/search?slice=${slice}`, box)).text();
    if (mine !== searched) return;
    result.innerHTML = gallery;
    // The image stays in place while a long gallery scrolls past, and the new vote is at the gallery's top.
    if (result.getBoundingClientRect().top < 0) scrollTo(0, 0);
  } catch (error) {
    if (mine !== searched) return;
    result.replaceChildren(Object.assign(document.createElement("p"), { className: "notice bad", textContent: error.message }));
  }
  result.removeAttribute("aria-busy");
}

const [drawn, reference] = location.hash.slice(1).split("/");
const [x, y, width, height, slice = display?.first] = drawn.split(",").map(Number);
const hasBox = Boolean(key) && [x, y, width, height, slice].every(Number.isFinite);

viewer.show(key ? { ...display, first: hasBox ? slice : display.first, load } : await pictureSource(pictures.addresses, pictures));
viewer.addEventListener("box", search);
comparison?.addEventListener("change", remember);
if (hasBox) {
  viewer.setBox({ x, y, width, height, slice: viewer.slice });
  await search();
}
comparison?.open(reference);
