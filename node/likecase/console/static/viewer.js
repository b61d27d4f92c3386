// The image viewer. Leaflet keeps the view: panning, zooming about the pointer and pinching, in millimetres.

import { complain } from "./console.js";
import { Raster, clamp, colourTable } from "./raster.js";
import { attachTools } from "./tools.js";

const MILLIMETRES = { ...L.CRS.Simple, transformation: new L.Transformation(1, 0, 1, 0) };
const SLICES_KEPT = 200;
const SCALE_BAR_PIXELS = 120;

/**
 * What a viewer shows, from 8-bit pictures that are `across` wide. The server describes an image in the same terms.
 * `measured` says that `across` is in millimetres.
 */
export async function pictureSource(addresses, { first = 0, across = 1, measured = false } = {}) {
  const { width, height } = await Raster.ofPicture(addresses[first]);
  const presets = [
    { name: "Default", level: 127.5, width: 255 },
    { name: "More contrast", level: 140, width: 150 },
  ];
  const [spacing, load] = [[across / width, across / width], (slice) => Raster.ofPicture(addresses[slice])];
  return { width, height, spacing, measured, slices: addresses.length, first, presets, curve: [0, 255], offset: 0, load };
}

/** Fires "box" when a box is to be searched for, and "view" when the view has moved. */
export class Viewer extends EventTarget {
  source = null;
  slice = 0;
  /** In the image's own pixels, with the slice that it lies on. */
  box = null;
  window = null;
  inverted = false;
  #rasters = new Map();
  #raster = null;
  #colours = null;
  #isFitted = true;
  #frame = 0;

  constructor(root) {
    super();
    this.root = root;
    this.stage = this.part("stage");
    this.map = L.map(this.part("surface"), {
      crs: MILLIMETRES, minZoom: -8, maxZoom: 12, zoomSnap: 0, wheelPxPerZoomLevel: 150, wheelDebounceTime: 0,
      zoomAnimation: false, inertia: false, keyboard: false, boxZoom: false, doubleClickZoom: false, trackResize: false,
      zoomControl: false, attributionControl: false, tapHold: false,
    }).setView([0, 0], 0);
    this.map.on("move zoom", () => {
      this.#isFitted = false;
      this.#repaint();
      this.dispatchEvent(new Event("view"));
    });
    new ResizeObserver(() => this.resize()).observe(this.stage);
    attachTools(this);
  }

  part(name) {
    return this.root.querySelector(`.${name}`);
  }

  /** Shows another image. With `keep`, the window stays as the user has set it. */
  show(source, { keep = false } = {}) {
    this.source = source;
    this.#rasters.clear();
    this.part("slices").hidden = source.slices < 2;
    this.part("slices").max = source.slices - 1;
    if (!keep || !this.window) {
      this.part("presets").replaceChildren(...source.presets.map(({ name }) => new Option(name)), new Option("Custom"));
      this.part("presets").lastChild.hidden = true;
      this.setWindow(source.presets[0]);
      this.fit();
    }
    return this.goTo(source.first);
  }

  async goTo(wanted) {
    const { source } = this;
    const slice = (this.slice = this.part("slices").value = clamp(wanted, 0, source.slices - 1));
    this.stage.setAttribute("aria-busy", "true");
    const raster = await this.#load(slice).catch((error) => void complain(error));
    if (source !== this.source || slice !== this.slice) return;
    this.#raster = raster;
    this.stage.removeAttribute("aria-busy");
    this.#repaint();
    // The next slices load meanwhile. Should one fail, that is told when it is shown.
    for (const near of [slice + 1, slice - 1, slice + 2, slice - 2]) {
      if (raster && near >= 0 && near < source.slices) this.#load(near).catch(() => {});
    }
  }

  #load(slice) {
    const rasters = this.#rasters;
    if (!rasters.has(slice)) {
      rasters.set(slice, this.source.load(slice));
      rasters.get(slice).catch(() => rasters.delete(slice));
      if (rasters.size > SLICES_KEPT) rasters.delete(rasters.keys().next().value);
    }
    return rasters.get(slice);
  }

  setWindow(window, inverted = this.inverted) {
    Object.assign(this, { window, inverted });
    const preset = this.source.presets.indexOf(window);
    this.part("presets").selectedIndex = preset < 0 ? this.source.presets.length : preset;
    this.part("invert").setAttribute("aria-pressed", inverted);
    this.#colours = null;
    this.#repaint();
  }

  setBox(box) {
    this.box = box;
    this.#repaint();
  }

  /** Where a point of the image lies on Leaflet's plane. */
  place(x, y) {
    return L.latLng(y * this.source.spacing[1], x * this.source.spacing[0]);
  }

  /** The pixel of the image that is nearest to the pointer. */
  pixelAt(event) {
    const [{ lat, lng }, { width, height, spacing }] = [this.map.mouseEventToLatLng(event), this.source];
    return [Math.round(clamp(lng / spacing[0], 0, width)), Math.round(clamp(lat / spacing[1], 0, height))];
  }

  /** The middle of the box, or else of the image. */
  get focus() {
    const { x, y, width, height } = this.box ?? { ...this.source, x: 0, y: 0 };
    return this.place(x + width / 2, y + height / 2);
  }

  /** Where a box of the image lies on the stage. */
  onStage({ x, y, width, height }) {
    const origin = this.map.containerPointToLayerPoint([0, 0]).add(this.map.getPixelOrigin());
    const [from, to] = [this.place(x, y), this.place(x + width, y + height)].map((at) => this.map.project(at).subtract(origin));
    return { x: from.x, y: from.y, width: to.x - from.x, height: to.y - from.y };
  }

  /** The zoom at which so many millimetres fill the stage. */
  zoomToHold(across, down) {
    return Math.log2(Math.min(this.stage.clientWidth / across, this.stage.clientHeight / down));
  }

  lookAt(centre, zoom = this.map.getZoom()) {
    this.map.setView(centre, zoom, { reset: true });
  }

  fit() {
    if (!this.stage.clientWidth) return;
    const { lat, lng } = this.place(this.source.width, this.source.height);
    this.lookAt([lat / 2, lng / 2], this.zoomToHold(lng, lat));
    this.#isFitted = true;
  }

  /** Zooms in or out by some steps, about the box if that is in view. */
  zoomBy(steps) {
    const about = this.box && this.map.getBounds().contains(this.focus) ? this.focus : this.map.getCenter();
    this.map.setZoomAround(about, this.map.getZoom() + steps / 2, { animate: false });
  }

  resize() {
    const wasFitted = this.#isFitted;
    this.map.invalidateSize({ animate: false });
    if (this.source && wasFitted) this.fit();
    this.#repaint();
  }

  #repaint() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      if (this.source) this.#paint();
    });
  }

  #paint() {
    const [{ source, window, box }, canvas, ratio] = [this, this.part("pixels"), devicePixelRatio];
    Object.assign(canvas, { width: this.stage.clientWidth * ratio, height: this.stage.clientHeight * ratio });
    // A case's slices are each cut to the chest, so they share a scale and a middle but not a size.
    const { width, height } = this.#raster ?? source;
    const shown = this.onStage({ x: (source.width - width) / 2, y: (source.height - height) / 2, width, height });
    const area = Object.fromEntries(Object.entries(shown).map(([name, value]) => [name, value * ratio]));
    this.#colours ??= colourTable(window, source.curve, source.offset, this.inverted);
    this.#raster?.paint(canvas.getContext("2d"), area, this.#colours);
    if (this.#raster) this.stage.dataset.shown = Object.values(shown);

    this.part("box").hidden = box?.slice !== this.slice;
    if (box) {
      const { x, y, width, height } = this.onStage(box);
      Object.assign(this.part("box").style, { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` });
    }
    const slice = source.slices > 1 ? ` · Slice ${this.slice + 1} of ${source.slices}` : "";
    this.part("readout").textContent = `W ${Math.round(window.width)} L ${Math.round(window.level)}${slice}`;
    this.#paintScaleBar();
  }

  #paintScaleBar() {
    const perMillimetre = 2 ** this.map.getZoom();
    const power = 10 ** Math.floor(Math.log10(SCALE_BAR_PIXELS / perMillimetre));
    const length = power * [5, 2, 1].find((times) => times === 1 || times * power * perMillimetre <= SCALE_BAR_PIXELS);
    const [bar, { measured }] = [this.part("scale"), this.source];
    bar.textContent = measured ? `${Number(length.toPrecision(1))} mm` : "Scale unknown";
    bar.style.width = measured ? `${length * perMillimetre}px` : "";
    bar.classList.toggle("measured", measured);
  }
}
