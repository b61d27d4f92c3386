// What the mouse, a pen, fingers and the keyboard do in a viewer.

import { clamp } from "./raster.js";

const LEAST_BOX_PIXELS = 6;
const KEY_STEP_PIXELS = 6;
const DRAG_ACROSS_WINDOW_PIXELS = 300;
const WHEEL_PIXELS_A_SLICE = 40;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** Rightwards widens the window, and downwards raises its level, which darkens the image. */
function windowed({ level, width }, across, down) {
  return {
    width: clamp(width * 2 ** ((2 * across) / DRAG_ACROSS_WINDOW_PIXELS), 1, 1 << 17),
    level: level + (width * down) / DRAG_ACROSS_WINDOW_PIXELS,
  };
}

// A drag is begun with the pointer's first event. It says what follows from moving, ending and abandoning it.
const DRAGS = {
  window(viewer, start) {
    const before = viewer.window;
    return {
      move: (event) => viewer.setWindow(windowed(before, event.clientX - start.clientX, event.clientY - start.clientY)),
      end() {},
      abandon: () => viewer.setWindow(before),
    };
  },

  draw(viewer, start) {
    const [before, [x0, y0]] = [viewer.box, viewer.pixelAt(start)];
    const abandon = () => viewer.setBox(before);
    return {
      move(event) {
        const [x1, y1] = viewer.pixelAt(event);
        const [x, y, width, height] = [Math.min(x0, x1), Math.min(y0, y1), Math.abs(x1 - x0), Math.abs(y1 - y0)];
        viewer.setBox({ x, y, width, height, slice: viewer.slice });
      },
      end() {
        const drawn = viewer.box !== before && viewer.onStage(viewer.box);
        if (!drawn || Math.min(drawn.width, drawn.height) < LEAST_BOX_PIXELS) return abandon();
        viewer.dispatchEvent(new Event("box"));
      },
      abandon,
    };
  },
};

// What an arrow key does with each tool.
const NUDGES = {
  pan: (viewer, across, down) => viewer.map.panBy([60 * across, 60 * down], { animate: false }),
  window: (viewer, across, down) => viewer.setWindow(windowed(viewer.window, 15 * across, 15 * down)),

  draw(viewer, across, down, resizes) {
    const { source, slice, map } = viewer;
    const [stepX, stepY] = source.spacing.map((mm) => Math.max(1, Math.round(KEY_STEP_PIXELS / 2 ** map.getZoom() / mm)));
    const { lat, lng } = map.getCenter();
    const first = { x: lng / source.spacing[0] - 4 * stepX, y: lat / source.spacing[1] - 4 * stepY, width: 8 * stepX, height: 8 * stepY };
    let { x, y, width, height } = viewer.box ?? first;
    if (viewer.box && resizes) {
      [width, height] = [clamp(width + across * stepX, 2, source.width - x), clamp(height + down * stepY, 2, source.height - y)];
    } else if (viewer.box) {
      [x, y] = [x + across * stepX, y + down * stepY];
    }
    [x, y] = [clamp(Math.round(x), 0, source.width - width), clamp(Math.round(y), 0, source.height - height)];
    viewer.setBox({ x, y, width, height, slice });
    map.panInside(viewer.focus, { padding: [40, 40], animate: false });
  },
};

export function attachTools(viewer) {
  const { root, stage, map } = viewer;
  const tools = [...viewer.part("tools").children];
  let drag = null;
  let wheeled = 0;

  function choose(chosen) {
    if (!chosen) return;
    for (const button of tools) button.setAttribute("aria-pressed", button === chosen);
    stage.dataset.tool = chosen.value;
  }

  function finish(how) {
    drag?.[how]();
    drag = null;
  }

  const actions = {
    in: () => viewer.zoomBy(1),
    out: () => viewer.zoomBy(-1),
    fit: () => viewer.fit(),
    invert: () => viewer.setWindow(viewer.window, !viewer.inverted),
  };
  const keys = {
    "+": actions.in, "=": actions.in, "-": actions.out, f: actions.fit, i: actions.invert,
    PageDown: () => viewer.goTo(viewer.slice + 1), PageUp: () => viewer.goTo(viewer.slice - 1),
    Home: () => viewer.goTo(0), End: () => viewer.goTo(Infinity),
    Enter: () => viewer.box && viewer.dispatchEvent(new Event("box")),
  };

  choose(tools[0]);
  root.addEventListener("click", ({ target }) => {
    if (tools.includes(target)) choose(target);
    else if (viewer.source) actions[target.dataset.does]?.();
  });
  viewer.part("presets").addEventListener("change", ({ target }) => viewer.setWindow(viewer.source.presets[target.selectedIndex]));
  viewer.part("slices").addEventListener("input", ({ target }) => viewer.goTo(target.valueAsNumber));

  // These listeners capture, so that they decide before Leaflet hears of a gesture.
  stage.addEventListener("pointerdown", (event) => {
    stage.focus({ preventScroll: true });
    finish("abandon");
    if (!event.isPrimary || !viewer.source) return; // A second finger pinches.
    const begin = DRAGS[[stage.dataset.tool, "pan", "window"][event.button]];
    map.dragging[begin ? "disable" : "enable"]();
    drag = begin?.(viewer, event);
    if (drag) stage.setPointerCapture(event.pointerId);
  }, true);
  stage.addEventListener("pointermove", (event) => drag?.move(event));
  stage.addEventListener("pointerup", () => finish("end"));
  stage.addEventListener("pointercancel", () => finish("abandon"));
  stage.addEventListener("contextmenu", (event) => event.preventDefault());

  stage.addEventListener("wheel", (event) => {
    if (!(viewer.source?.slices > 1) || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    event.stopPropagation();
    // A wheel's notch is one slice, and a touchpad's small steps add up to one.
    wheeled += event.deltaY * (event.deltaMode ? WHEEL_PIXELS_A_SLICE : 1);
    if (Math.abs(wheeled) < WHEEL_PIXELS_A_SLICE) return;
    viewer.goTo(viewer.slice + Math.sign(wheeled));
    wheeled = 0;
  }, { capture: true, passive: false });

  stage.addEventListener("keydown", (event) => {
    const { key } = event;
    if (event.altKey || event.ctrlKey || event.metaKey || event.defaultPrevented || !viewer.source) return;
    const [tool, preset] = [tools.find(({ value }) => value[0] === key), viewer.source.presets[key - 1]];
    if (ARROWS[key]) NUDGES[stage.dataset.tool](viewer, ...ARROWS[key], event.shiftKey);
    else if (key === "Escape" && drag) finish("abandon");
    else if (keys[key]) keys[key]();
    else if (tool) choose(tool);
    else if (preset) viewer.setWindow(preset);
    else return;
    event.preventDefault();
  });
}
