// A match, large beside the user's own image and at its scale. The two views pan and zoom together.

import { complain, send } from "./console.js";
import { Viewer, pictureSource } from "./viewer.js";

const STEPS = { ArrowLeft: -1, ArrowRight: 1 };

/** Fires "change" when another match is opened, or none is open any more. */
export class Comparison extends EventTarget {
  #card = null;
  #before = null;
  #isFollowing = false;

  constructor(own, gallery, panel) {
    super();
    Object.assign(this, { own, gallery, panel, match: new Viewer(panel.querySelector(".viewer")) });
    own.addEventListener("view", () => this.#follow(own, this.match));
    this.match.addEventListener("view", () => this.#follow(this.match, own));
    gallery.addEventListener("click", (event) => {
      const card = event.target.closest(".card > a")?.parentElement;
      if (!card || !own.source || event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      this.#open(card);
    });
    panel.addEventListener("click", ({ target }) => {
      if (target.dataset.step) this.#step(Number(target.dataset.step));
      else if (target.matches(".close")) this.close();
    });
    document.addEventListener("keydown", (event) => {
      if (!this.#card || event.target.matches("input, select") || event.altKey || event.metaKey || event.shiftKey) return;
      if (STEPS[event.key]) this.#step(STEPS[event.key]);
      else if (event.key === "Escape") this.close();
      else return;
      event.preventDefault();
    }, true);
  }

  get reference() {
    return this.#card?.dataset.reference;
  }

  get #cards() {
    return [...this.gallery.querySelectorAll(".card")];
  }

  open(reference) {
    this.#open(this.#cards.find((card) => card.dataset.reference === reference));
  }

  async #open(card) {
    if (!card) return;
    const { own, match, panel } = this;
    if (!this.#card) {
      this.#before = { centre: own.map.getCenter(), zoom: own.map.getZoom(), scrolled: scrollY };
      [this.gallery.hidden, panel.hidden] = [true, false];
      scrollTo(0, 0);
      panel.focus({ preventScroll: true });
    }
    this.#returnFeedback();
    this.#card = card;
    this.#describe(card, this.#cards);
    this.dispatchEvent(new Event("change"));
    const source = await this.#sourceOf(card).catch((error) => void complain(error));
    if (card !== this.#card) return;
    match.root.hidden = !source;
    if (!source) return;

    // The first match frames both views. The later ones leave hers as it is.
    const isFirst = !this.#before.isFramed;
    this.#before.isFramed = this.#isFollowing = true;
    own.resize();
    match.resize();
    match.show(source, { keep: true });
    if (isFirst) {
      const { lat, lng } = match.place(source.width, source.height);
      const { width = 0, height = 0 } = own.box ?? {};
      const drawn = own.place(1.5 * width, 1.5 * height);
      const extent = [Math.max(lng, drawn.lng), Math.max(lat, drawn.lat)];
      own.lookAt(this.#ownFocus, Math.min(own.zoomToHold(...extent), match.zoomToHold(...extent)));
      if (own.box) own.goTo(own.box.slice);
    }
    this.#isFollowing = false;
    this.#follow(own, match);
  }

  /** Goes back to the gallery and, unless `stay`, to the view that she had before. */
  close({ stay = false } = {}) {
    const card = this.#card;
    if (!card) return;
    this.#returnFeedback();
    this.#card = null;
    [this.gallery.hidden, this.panel.hidden] = [false, true];
    if (!stay) {
      this.own.resize();
      this.own.lookAt(this.#before.centre, this.#before.zoom);
      scrollTo(0, this.#before.scrolled);
      card.querySelector("a").focus();
    }
    this.dispatchEvent(new Event("change"));
  }

  #step(by) {
    this.#open(this.#cards[this.#cards.indexOf(this.#card) + by]);
  }

  #describe(card, cards) {
    const part = (name) => this.panel.querySelector(name);
    const words = (name) => card.querySelector(name)?.textContent ?? "";
    part("h2").textContent = part("h2").title = words("strong");
    part(".about").textContent = [`${cards.indexOf(card) + 1} of ${cards.length}`, words(".score"), words(".features")].filter(Boolean).join(" · ");
    part(".about").title = words(".features");
    Object.assign(part(".reference"), { textContent: card.dataset.reference, href: card.querySelector("a").href });
    part('[data-step="-1"]').setAttribute("aria-disabled", card === cards[0]);
    part('[data-step="1"]').setAttribute("aria-disabled", card === cards.at(-1));
    part(".verdict-again").textContent = this.gallery.querySelector(".verdict").textContent;
    part(".caveat").textContent = words(".blank") || (this.#trueWidth(card) ? "" : "The two scales are not both known, so the match is sized to fit yours.");
    part(".feedback-place").append(card.querySelector(".feedback"));
  }

  #returnFeedback() {
    this.#card?.append(this.panel.querySelector(".feedback"));
  }

  /** The width of a match's picture in millimetres, if her own image is in millimetres too. */
  #trueWidth(card) {
    return this.own.source.measured && Number(card.dataset.mm);
  }

  async #sourceOf(card) {
    const shown = card.querySelector("img")?.src;
    if (!shown) return null;
    const { own } = this;
    const context = Number(this.gallery.querySelector(".answer").dataset.context);
    const { lat, lng } = own.box && context ? own.place(own.box.width * context, own.box.height * context) : own.place(own.source.width, 0);
    // A picture that is not cut around a box may be one slice of several.
    const stack = context ? [] : await (await send("GET", `/api/cases/${card.dataset.reference}/pictures`)).json();
    const pictures = stack.includes(shown) ? stack : [shown];
    const millimetres = this.#trueWidth(card);
    const source = await pictureSource(pictures, { first: pictures.indexOf(shown), across: millimetres || Math.max(lat, lng), measured: Boolean(millimetres) });
    return { ...source, isWholeSlice: pictures === stack };
  }

  /** The point of her image that the middle of the match stands for. */
  get #ownFocus() {
    const { own } = this;
    return this.match.source.isWholeSlice ? own.place(own.source.width / 2, own.source.height / 2) : own.focus;
  }

  #follow(leader, follower) {
    if (!this.#card || this.#isFollowing || !this.match.source || this.match.root.hidden) return;
    const [centre, from, to] = [leader.map.getCenter(), ...[leader, follower].map((one) => (one === this.own ? this.#ownFocus : one.focus))];
    this.#isFollowing = true;
    follower.lookAt([to.lat + centre.lat - from.lat, to.lng + centre.lng - from.lng], leader.map.getZoom());
    this.#isFollowing = false;
  }
}
