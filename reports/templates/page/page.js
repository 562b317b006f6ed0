/* Setting up the page's tables and figures, and drawing them again for another width, theme or medium. */
const FIGURES = {plot: Plot, bars: Bars, grid: Grid, timeline: Timeline, mesh: Mesh};
/** A section that is taller than this may break across printed pages. */
const TALLEST_UNBROKEN = 620;
const all = selector => [...document.querySelectorAll(selector)];

/** Sections of which the screen shows one, and paper all. */
class Tabs {
  constructor(holder) {
    this.panels = [...holder.querySelectorAll(":scope > section")];
    this.buttons = [...holder.querySelectorAll(":scope > .controls > button")];
    this.current = Number(holder.dataset.first);
    this.buttons.forEach(
      (button, index) =>
        (button.onclick = () => {
          this.current = index;
          this.redraw();
          figures.find(figure => figure.section === this.panels[index]).redraw();
        }),
    );
  }

  redraw() {
    this.panels.forEach((panel, index) => (panel.hidden = !view.isPaper && index !== this.current));
    this.buttons.forEach((button, index) => (button.ariaPressed = String(index === this.current)));
  }
}

const layouts = [
  ...all(".tabs").map(holder => new Tabs(holder)),
  ...all("section.table").map(section => new Sheet(section)),
  ...all("#runs").map(section => new RunList(section)),
];
const figures = all(".figure").map(section => new FIGURES[section.dataset.kind](section));
let drawnWidth = 0;

function redrawPage() {
  applyTheme();
  drawnWidth = document.body.clientWidth;
  // The tables come first, since a small figure takes the width that they leave.
  for (const part of [...layouts, ...figures]) part.redraw();
  for (const section of all("section")) section.classList.toggle("tall", section.offsetHeight > TALLEST_UNBROKEN);
  document.getElementById("theme").textContent = document.documentElement.dataset.theme === "dark" ? "Light" : "Dark";
  document.body.dataset.drawn = drawnWidth;
}

function setPaper(isPaper) {
  if (view.isPaper === isPaper) return;
  view.isPaper = isPaper;
  redrawPage();
}

document.getElementById("theme").onclick = () => {
  view.isFlipped = !view.isFlipped;
  redrawPage();
};
systemIsDark.onchange = redrawPage;
addEventListener("beforeprint", () => setPaper(true));
addEventListener("afterprint", () => setPaper(false));
const isPrinting = matchMedia("print");
isPrinting.onchange = () => setPaper(isPrinting.matches);
addEventListener("resize", () => document.body.clientWidth !== drawnWidth && redrawPage());
addEventListener("scroll", () => showTip(null));
view.isPaper = isPrinting.matches;
redrawPage();
// A scroll bar that the figures brought has taken some of the width.
if (document.body.clientWidth !== drawnWidth) redrawPage();
