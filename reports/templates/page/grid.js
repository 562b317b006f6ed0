/* A heat map with words in its cells. Columns that do not fit across the page go on in another block below. */
const MOST_LABELLED_COLUMNS = 40;
const WIDEST_CELL = 190;

class Grid extends Figure {
  draw(width) {
    const {rows, headings, x_title, y_title} = this.data;
    const left = gutterFor(
      rows.map(row => row.name),
      width,
    );
    const count = Math.max(...rows.map(row => row.cells.length));
    const isLabelled = count <= MOST_LABELLED_COLUMNS;
    const texts = [...headings, ...rows.flatMap(row => row.cells.flatMap(cell => cell?.lines ?? []))];
    const needed = Math.min(WIDEST_CELL, (width - left) / 2, widest(texts, {weight: 600}) + 14);
    const blocks = isLabelled ? Math.ceil(count / Math.floor((width - left) / needed)) : 1;
    const across = Math.ceil(count / blocks);
    const pitch = Math.min(WIDEST_CELL, (width - left) / across);

    textStrip(this.place, y_title && `Rows: ${y_title}. Columns: ${x_title}.`, width);
    for (let first = 0; first < count; first += across) {
      if (first) strip(this.place, width, 12);
      const block = {width, left, pitch, isLabelled};
      this.drawHeadings(headings.slice(first, first + across), block);
      for (const row of rows) this.drawRow(row.name, row.cells.slice(first, first + across), block);
    }
  }

  drawHeadings(headings, {width, left, pitch, isLabelled}) {
    if (!headings.length) return;
    const step = isLabelled ? 1 : Math.ceil(Math.min(WIDEST_CELL, widest(headings) + 10) / pitch);
    const lines = headings.map(heading => wrapped(heading, step * pitch - 6));
    const svg = strip(this.place, width, Math.max(...lines.map(each => each.length)) * LINE_HEIGHT + 6);
    for (let column = 0; column + step <= headings.length; column += step) {
      const x = left + (column + (isLabelled ? 0.5 : 0)) * pitch;
      write(svg, lines[column], x, 10, {anchor: isLabelled ? "middle" : "start", fill: MUTED});
    }
  }

  drawRow(name, cells, {width, left, pitch, isLabelled}) {
    if (!cells.some(Boolean)) return;
    const isNameBeside = textWidth(name) <= left - 10;
    if (!isNameBeside) textStrip(this.place, name, width, {fill: INK});
    const styleOf = cell => ({anchor: "middle", weight: cell.is_chosen ? 600 : 400});
    const lines = cells.map(cell =>
      isLabelled && cell ? cell.lines.flatMap(text => wrapped(text, pitch - 10, styleOf(cell))) : [],
    );
    const height = Math.max(1, ...lines.map(each => each.length)) * LINE_HEIGHT + (isLabelled ? 10 : 2);
    const gap = Math.min(1.5, pitch / 10);
    const svg = strip(this.place, width, height);
    if (isNameBeside) write(svg, name, left - 8, height / 2, {anchor: "end"});
    cells.forEach((cell, column) => {
      if (!cell) return;
      const group = shape(svg, "g", {"data-tip": cell.tip});
      const box = {
        x: left + column * pitch + gap,
        y: gap,
        width: pitch - 2 * gap,
        height: height - 2 * gap,
        rx: 2 * gap,
      };
      const fill = cell.shade < 0 ? "var(--blush)" : "var(--shade)";
      shape(group, "rect", {...box, fill, opacity: 0.2 + 0.8 * Math.abs(cell.shade)});
      if (cell.is_chosen) shape(group, "rect", {...box, fill: "none", stroke: INK, "stroke-width": 2});
      // Without words, a stroke tells the cells below zero from the others.
      if (!isLabelled && cell.shade < 0) line(group, box.x, height - gap, box.x + box.width, gap, INK, {opacity: 0.5});
      const top = (height - (lines[column].length - 1) * LINE_HEIGHT) / 2;
      write(group, lines[column], left + (column + 0.5) * pitch, top, styleOf(cell));
    });
  }
}
