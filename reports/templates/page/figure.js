/* What every kind of figure has: a legend that isolates a series, tooltips, and a button that saves it as SVG. */
const MOST_KEYS = 60;
/** On a screen, keys that lie further down in a legend than this wait behind a button. */
const TALLEST_LEGEND = 130;
/** The opacity of the other series while one is shown alone. */
const DIMMED = 0.14;
/** The width in pixels of a key's sample in the legend. */
const SWATCH = 24;
const DASHES = {solid: "", dash: "7 4", dot: "2 3", dashdot: "7 3 2 3", longdash: "12 4"};
/** Plotly's markers, as paths around the origin. */
const SYMBOLS = {
  circle: "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
  square: "M-4-4h8v8h-8z",
  diamond: "M0-5l5 5-5 5-5-5z",
  "triangle-up": "M0-5l5 9h-10z",
  "triangle-down": "M0 5l5-9h-10z",
  "x-thin": "M-4-4l8 8M4-4l-8 8",
};

/** Draw what a legend shows for a key: a line, a marker, both, or else a patch. */
function drawSwatch(parent, key, x, y) {
  if (key.dash)
    line(parent, x, y, x + SWATCH, y, key.colour, {"stroke-width": 2, "stroke-dasharray": DASHES[key.dash]});
  if (key.symbol) {
    const isOpen = key.symbol.endsWith("-open");
    const look = {fill: isOpen ? "none" : key.colour, stroke: key.colour, "stroke-width": 1.5};
    shape(parent, "path", {
      d: SYMBOLS[key.symbol.replace("-open", "")],
      transform: `translate(${x + SWATCH / 2} ${y})`,
      ...look,
    });
  }
  if (!key.dash && !key.symbol) {
    const stroke = key.colour === CARD ? MUTED : null;
    shape(parent, "rect", {x: x + 0.5, y: y - 6.5, width: SWATCH - 1, height: 13, rx: 3, fill: fillOf(key), stroke});
  }
}

/** The base of the figures. A subclass has `draw(width)`, which fills `place` from `data`. */
class Figure {
  constructor(section) {
    this.section = section;
    this.place = section.querySelector(".drawing");
    this.data = JSON.parse(section.querySelector("script").textContent);
    /** The place in the legend of the series that is shown alone, if any. */
    this.isolated = null;
    this.legend = section.querySelector(".legend");
    this.keys = this.data.legend.slice(0, MOST_KEYS).map((key, series) => this.addKey(key, series));
    this.showsAllKeys = false;
    this.moreKeys = element(this.legend, "a", {href: "", hidden: true, textContent: `Show all ${this.keys.length}`});
    this.moreKeys.onclick = event => {
      event.preventDefault();
      this.showsAllKeys = true;
      this.fitLegend();
    };
    if (this.data.legend.length > MOST_KEYS) {
      element(this.legend, "span", {textContent: `and ${this.data.legend.length - MOST_KEYS} more without a key`});
    }
    section.querySelector(".save").onclick = () => this.save();
    this.place.onpointermove = this.place.onclick = event => showTip(this.tipAt(event), event);
    this.place.onpointerleave = () => showTip(null);
  }

  addKey(key, series) {
    const button = element(this.legend, "button", {title: "Show this alone", ariaPressed: "false"});
    drawSwatch(strip(button, SWATCH, 14), key, 0, 7);
    element(button, "span", {textContent: key.name});
    button.onclick = () => this.isolate(this.isolated === series ? null : series);
    return button;
  }

  /** Add a row for a figure's own buttons, above its legend. */
  addControls() {
    const controls = element(this.section, "div", {className: "controls"});
    return this.section.insertBefore(controls, this.legend);
  }

  /** Keep a long legend from pushing the picture off the screen. */
  fitLegend() {
    this.keys.forEach(key => (key.hidden = false));
    const isCut = !view.isPaper && !this.showsAllKeys;
    const low = this.keys.filter(key => isCut && key.offsetTop - this.keys[0].offsetTop > TALLEST_LEGEND);
    low.forEach(key => (key.hidden = true));
    this.moreKeys.hidden = !low.length;
  }

  isolate(series) {
    this.isolated = series;
    this.keys.forEach((button, index) => (button.ariaPressed = String(index === series)));
    this.redraw();
  }

  isDimmed(series) {
    return this.isolated !== null && series !== null && series !== this.isolated;
  }

  tipAt(event) {
    return event.target.closest("[data-tip]")?.dataset.tip;
  }

  redraw() {
    if (!this.place.clientWidth) return;
    const width = Math.floor(this.place.getBoundingClientRect().width);
    if (width !== this.width) this.fitLegend();
    this.width = width;
    this.place.replaceChildren();
    this.draw(this.width);
  }

  /** The figure as the text of an SVG file that stands alone: with its title, its legend and its caption. */
  asFile() {
    const stack = document.createElement("div");
    textStrip(stack, this.data.title, this.width, {size: 15, weight: 600, fill: INK});
    this.drawLegend(stack);
    stack.append(...[...this.place.children].map(child => child.cloneNode(true)));
    textStrip(stack, this.section.querySelector(".caption")?.textContent, this.width, {size: 11});

    const heights = [...stack.children].map(child => parseFloat(child.getAttribute("height") ?? child.style.height));
    const file = strip(document.createElement("div"), this.width + 24, sum(heights) + 24);
    shape(file, "rect", {width: "100%", height: "100%", fill: CARD});
    shape(file, "defs").append(...document.getElementById("patterns").cloneNode(true).children);
    let top = 12;
    [...stack.children].forEach((child, index) => {
      const layers = child.matches("svg") ? [child] : child.querySelectorAll(".main-svg");
      shape(file, "g", {transform: `translate(12 ${top})`}).append(...layers);
      top += heights[index];
    });
    for (const painted of file.querySelectorAll("[fill], [stroke]")) {
      for (const paint of [painted.attributes.fill, painted.attributes.stroke]) {
        if (paint) paint.value = withThemeColours(paint.value);
      }
    }
    return new XMLSerializer().serializeToString(file);
  }

  drawLegend(stack) {
    let row = null;
    let x = Infinity;
    for (const key of this.data.legend.slice(0, MOST_KEYS)) {
      const lines = wrapped(key.name, this.width - SWATCH - 8);
      const needed = lines.length > 1 ? this.width : SWATCH + 6 + textWidth(key.name);
      if (x + needed > this.width) {
        row = strip(stack, this.width, lines.length * LINE_HEIGHT + 4);
        x = 0;
      }
      drawSwatch(row, key, x, 10);
      write(row, lines, x + SWATCH + 6, 10);
      x += needed + 16;
    }
  }

  save() {
    const scrolled = scrollY;
    setPaper(true);
    const file = new Blob([this.asFile()], {type: "image/svg+xml"});
    setPaper(false);
    scrollTo(0, scrolled);
    const title = `${document.querySelector("h1").textContent.slice(0, 60)} ${this.data.title.slice(0, 80)}`;
    const words = title.toLowerCase().match(/[\p{L}\p{N}]+/gu);
    const download = `${words.join("-")}.svg`;
    Object.assign(document.createElement("a"), {href: URL.createObjectURL(file), download}).click();
  }
}
