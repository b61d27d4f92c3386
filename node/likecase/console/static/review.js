// One key answers or skips the doubt that is shown.

document.addEventListener("keydown", (event) => {
  // A key that is held down must not answer doubts that nobody has seen.
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input")) return;
  const controls = [...document.querySelectorAll(".review [aria-keyshortcuts]")];
  controls.find((one) => one.getAttribute("aria-keyshortcuts") === event.key.toUpperCase())?.click();
});
