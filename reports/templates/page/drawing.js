/* What all figures draw with. A figure is a stack of SVG strips, so that a printed page can break between two rows. */
const FONT = "system-ui, sans-serif";
const TEXT_SIZE = 12;
const LINE_HEIGHT = 16;
const INK = "var(--ink)";
const MUTED = "var(--muted)";
const RULE = "var(--rule)";
const CARD = "var(--card)";
const LATE = "var(--late)";
/** What is drawn over a colour once the colours repeat, on a tile of 8 by 8. */
const PATTERNS = ["", "M-2 2l4-4M0 8l8-8M6 10l4-4", "M3 4h2", "M-2 6l4 4M0 0l8 8M6-2l4 4", "M0 4h8", "M0 4h8M4 0v8"];

/** Add an HTML element. Text is always set as text, so a user's name is never read as markup. */
function element(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

/** Add an SVG element. */
function shape(parent, tag, attributes = {}) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined && value !== null && value !== "") made.setAttribute(name, value);
  }
  return parent.appendChild(made);
}

/** Add an SVG that holds one row of a figure. */
function strip(parent, width, height) {
  return shape(parent, "svg", {width, height, viewBox: `0 0 ${width} ${height}`, "font-family": FONT});
}

function line(parent, x1, y1, x2, y2, stroke, more = {}) {
  return shape(parent, "line", {x1, y1, x2, y2, stroke, ...more});
}

const ruler = document.createElement("canvas").getContext("2d");

function textWidth(text, {size = TEXT_SIZE, weight = 400} = {}) {
  ruler.font = `${weight} ${size}px ${FONT}`;
  return ruler.measureText(text).width;
}

function widest(texts, style) {
  return texts.reduce((most, text) => Math.max(most, textWidth(text, style)), 0);
}

/** Break a text into lines of at most this width: after a space or a separator if it can, and otherwise anywhere. */
function wrapped(text, width, style) {
  if (!text) return [];
  if (textWidth(text, style) <= width) return [text];
  const lines = [""];
  for (const word of text.match(/[^\s_/-]*[\s_/-]*/g)) {
    for (const piece of textWidth(word, style) > width ? word : [word]) {
      if (lines.at(-1) && textWidth((lines.at(-1) + piece).trimEnd(), style) > width) lines.push("");
      lines[lines.length - 1] += piece;
    }
  }
  return lines.map(each => each.trimEnd());
}

/** Write lines of text, the first of which has its middle at `y`. */
function write(parent, lines, x, y, {size = TEXT_SIZE, weight, fill = INK, anchor} = {}) {
  [lines].flat().forEach((text, index) => {
    const place = {x, y: y + 0.35 * size + index * Math.max(LINE_HEIGHT, 1.3 * size), "text-anchor": anchor};
    shape(parent, "text", {...place, fill, "font-size": size, "font-weight": weight}).textContent = text;
  });
}

/** Add a strip that holds only a text. */
function textStrip(parent, text, width, style = {}) {
  const lines = wrapped(text, width - 2, style);
  if (!lines.length) return;
  const step = Math.max(LINE_HEIGHT, 1.3 * (style.size ?? TEXT_SIZE));
  const x = style.anchor === "middle" ? width / 2 : 0;
  write(strip(parent, width, lines.length * step + 8), lines, x, 5 + step / 2, {fill: MUTED, ...style});
}

/** The width of the column for rows' names. A name that would take more of the figure stands above its row. */
function gutterFor(names, width) {
  const fitting = names.filter(name => textWidth(name) <= Math.min(220, 0.27 * width));
  return Math.ceil(widest(fitting)) + 10;
}

/** The fill of a legend's key: its colour, under its pattern if it has one. */
function fillOf({colour, pattern}) {
  if (!pattern) return colour;
  const id = `pattern-${colour.replace(/\W/g, "")}-${pattern}`;
  if (!document.getElementById(id)) {
    const size = {width: 8, height: 8};
    const tile = shape(document.getElementById("patterns"), "pattern", {id, patternUnits: "userSpaceOnUse", ...size});
    shape(tile, "rect", {fill: colour, ...size});
    const stroke = inkOn(colour) === "#fff" ? "#000" : "#fff";
    shape(tile, "path", {d: PATTERNS[pattern], stroke, "stroke-width": 2, opacity: 0.5});
  }
  return `url(#${id})`;
}

/** Black or white, whichever is easier to read on a colour such as #2b7bc4. */
function inkOn(colour) {
  if (!colour.startsWith("#")) return INK;
  const [red, green, blue] = [1, 3, 5].map(at => (parseInt(colour.slice(at, at + 2), 16) / 255) ** 2.2);
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.21 ? "#10151c" : "#fff";
}

/** A text with the theme's colours in place of its CSS variables, for Plotly and for saved files. */
function withThemeColours(text) {
  const style = getComputedStyle(document.documentElement);
  return text.replace(/var\((--[a-z-]+)\)/g, (whole, name) => style.getPropertyValue(name).trim() || whole);
}

/** The least of 1, 2, 5, 10, 20 and so on, or of their tenths, that is at least `least`. */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find(factor => factor * power >= least);
}

/** Round values from `from` to `to`, each with its text, as many as can be written along `width` pixels. */
function ticksOf(from, to, width, suffix) {
  for (let step = roundStep(((to - from) * 56) / width); ; step = roundStep(1.5 * step)) {
    const decimals = Math.min(20, Math.max(0, -Math.floor(Math.log10(step) + 1e-9)));
    const ticks = [];
    for (let count = Math.ceil(from / step - 1e-9); count * step <= to + 1e-9 * step; count++) {
      ticks.push({value: count * step, text: (count * step).toFixed(decimals) + suffix});
    }
    if (ticks.length < 2 || 1.5 * widest(ticks.map(tick => tick.text)) + 6 <= (width * step) / (to - from))
      return ticks;
  }
}

/** Add a strip with the ticks' texts. One at an edge is moved inwards, so that it stays whole. */
function axisStrip(parent, ticks, xOf, width) {
  const svg = strip(parent, width, 22);
  for (const {value, text} of ticks) {
    const half = textWidth(text) / 2 + 1;
    write(svg, text, clamped(xOf(value), half, width - half), 11, {anchor: "middle", fill: MUTED});
  }
  return svg;
}

function sum(values) {
  return values.reduce((total, each) => total + each, 0);
}

function clamped(value, least, most) {
  return Math.max(least, Math.min(most, value));
}

/** The words of a search, in lower case. */
function wordsOf(input) {
  return input.value.toLowerCase().split(/\s+/).filter(Boolean);
}

/** Show a tooltip beside the pointer, or hide it if there is no text. */
function showTip(text, event) {
  const tip = Object.assign(document.getElementById("tip"), {hidden: !text, textContent: text ?? ""});
  if (!text) return;
  tip.style.left = "0";
  const isLow = event.clientY + tip.offsetHeight + 24 > innerHeight;
  tip.style.left = `${clamped(event.clientX + 12, 4, document.documentElement.clientWidth - tip.offsetWidth - 4)}px`;
  tip.style.top = `${event.clientY + (isLow ? -tip.offsetHeight - 12 : 18)}px`;
}
