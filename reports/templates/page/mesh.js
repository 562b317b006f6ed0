/* An accelerator's elements, with the placed task's nodes and routes. It can close in on the task, or on one node. */
const WIDEST_PITCH = 64;
const LEAST_LABELLED_SIZE = 15;
const TALLEST_MESH = 760;

class Mesh extends Figure {
  constructor(section) {
    super(section);
    this.nodes = this.data.elements.filter(each => each.node !== null);
    /** The nodes that the search found, and whether the reader has asked for all elements. */
    this.found = [];
    this.wantsWhole = false;
    const bar = this.addControls();
    const input = element(bar, "input", {type: "search", placeholder: "Find a node", ariaLabel: "Find a node"});
    this.toggle = element(bar, "button", {textContent: "Show all elements", ariaPressed: "false"});
    const status = element(bar, "output");
    input.oninput = () => {
      const text = input.value.trim().toLowerCase();
      const exact = this.nodes.filter(each => each.node.toLowerCase() === text || each.label === text);
      this.found = exact.length || !text ? exact : this.nodes.filter(each => each.node.toLowerCase().includes(text));
      status.textContent = text ? this.describeFound() : "";
      this.redraw();
    };
    this.toggle.onclick = () => {
      this.wantsWhole = !this.wantsWhole;
      this.toggle.ariaPressed = String(this.wantsWhole);
      this.redraw();
    };
  }

  describeFound() {
    if (!this.found.length) return "No node has that name.";
    if (this.found.length > 1) return `${this.found.length} found.`;
    const [{node, label, name}] = this.found;
    return `${node} is number ${label}, on ${name}.`;
  }

  /** The part of the accelerator that holds these elements and a margin, with the pixels from one element to the next. */
  frameOf(elements, margin, width) {
    const range = (some, axis) =>
      some.reduce(
        ([low, high], each) => [Math.min(low, each[axis]), Math.max(high, each[axis])],
        [Infinity, -Infinity],
      );
    const [rows, columns] = ["row", "column"].map(axis => {
      const [least, most] = range(this.data.elements, axis);
      const [low, high] = range(elements, axis);
      return [Math.max(least, low - margin) - 0.6, Math.min(most, high + margin) + 0.6];
    });
    const pitch = Math.min(WIDEST_PITCH, width / (columns[1] - columns[0]), TALLEST_MESH / (rows[1] - rows[0]));
    return {rows, columns, pitch, size: Math.max(2, pitch * this.data.fill)};
  }

  /** Choose the part to draw: the largest in which the labels can be read, unless the reader has asked for the whole. */
  chooseFrame(width) {
    const whole = this.frameOf(this.data.elements, 0, width);
    const near = [this.frameOf(this.nodes, 3, width), this.frameOf(this.nodes, 0, width)];
    if (this.found.length === 1) near.push(this.frameOf(this.found, 5, width));
    const isReadable = frame => frame.size >= LEAST_LABELLED_SIZE;
    this.toggle.hidden = isReadable(whole) || !this.nodes.length;
    if (this.toggle.hidden || this.wantsWhole) return whole;
    return near.find(isReadable) ?? near.at(-1);
  }

  draw(width) {
    const gutter = this.data.has_axes ? 34 : 0;
    const frame = this.chooseFrame(width - gutter);
    const {rows, columns, pitch, size} = frame;
    const top = this.data.has_axes ? 20 : 0;
    const inner = {width: pitch * (columns[1] - columns[0]), height: pitch * (rows[1] - rows[0])};
    const left = gutter + (width - gutter - inner.width) / 2;
    const outer = strip(this.place, width, Math.ceil(top + inner.height));
    const svg = shape(outer, "svg", {x: left, y: top, ...inner});
    const pointOf = ({row, column}) => [(column - columns[0]) * pitch, (row - rows[0]) * pitch];
    const isInside = ({row, column}) =>
      row > rows[0] + 0.4 && row < rows[1] - 0.4 && column > columns[0] + 0.4 && column < columns[1] - 0.4;
    const lines = pairs => pairs.map(pair => `M${pair.map(at => pointOf(this.data.elements[at])).join("L")}`).join("");

    shape(svg, "path", {d: lines(this.data.links), stroke: "var(--idle)", fill: "none"});
    for (const each of this.data.elements.filter(isInside)) this.drawElement(svg, each, pointOf(each), size);
    this.data.routes.forEach((pairs, grade) =>
      shape(svg, "path", {
        d: lines(pairs),
        stroke: INK,
        opacity: 0.7,
        fill: "none",
        class: "route",
        "stroke-linecap": "round",
        "stroke-width": Math.min(1.5, size / 14) * (1 + grade),
        "pointer-events": "none",
      }),
    );
    for (const each of this.nodes.filter(isInside)) this.drawNode(svg, each, pointOf(each), size);
    if (this.data.has_axes) this.drawAxes(outer, frame, {left, top, right: width, height: inner.height});
  }

  /** Number the columns above the elements, and the rows to their left. */
  drawAxes(svg, {rows, columns, pitch}, {left, top, right, height}) {
    const step = Math.max(1, roundStep(30 / pitch));
    const firstFrom = edge => Math.ceil((edge + 0.4) / step) * step;
    for (let column = firstFrom(columns[0]); column < columns[1] - 0.4; column += step) {
      const x = Math.min(right - textWidth(String(column)) / 2 - 1, left + (column - columns[0]) * pitch);
      write(svg, String(column), x, 10, {anchor: "middle", fill: MUTED});
    }
    for (let row = firstFrom(rows[0]); row < rows[1] - 0.4; row += step) {
      const y = top + clamped((row - rows[0]) * pitch, 7, height - 8);
      write(svg, String(row), left - 4, y, {anchor: "end", fill: MUTED});
    }
  }

  drawElement(svg, each, [x, y], size) {
    const key = this.data.legend[each.series];
    const group = shape(svg, "g", {"data-tip": each.tip, opacity: this.isDimmed(each.series) ? DIMMED : null});
    const box = {x: x - size / 2, y: y - size / 2, width: size, height: size, rx: size / 8};
    shape(group, "rect", {...box, fill: fillOf(key), stroke: each.is_free ? "var(--idle)" : null});
    const font = {size: Math.min(13, Math.round(0.5 * size)), fill: inkOn(key.colour), anchor: "middle"};
    if (each.is_hot) {
      const place = {d: SYMBOLS["x-thin"], transform: `translate(${x} ${y}) scale(${size / 14})`};
      shape(group, "path", {...place, stroke: LATE, "stroke-width": 1.6});
    } else if (each.node === null && each.label && size >= LEAST_LABELLED_SIZE) {
      write(group, each.label, x, y, font);
    }
  }

  drawNode(svg, each, [cx, cy], size) {
    const group = shape(svg, "g", {"data-tip": each.tip, class: "node"});
    if (this.found.includes(each))
      shape(group, "circle", {cx, cy, r: 0.5 * size + 4, fill: "none", stroke: LATE, "stroke-width": 3});
    shape(group, "circle", {cx, cy, r: 0.44 * size, fill: INK});
    const font = Math.min(14, 0.55 * size, (1.3 * size) / each.label.length);
    if (size >= LEAST_LABELLED_SIZE) write(group, each.label, cx, cy, {size: font, fill: CARD, anchor: "middle"});
  }
}
