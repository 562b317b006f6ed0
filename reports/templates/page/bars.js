/* Horizontal bars, each with its name and its value in words. Words that lack room beside a bar stand above it. */
/** A limit beyond this many times the longest bar is left out, since it would squeeze the bars to nothing. */
const FARTHEST_LIMIT = 6;

class Bars extends Figure {
  draw(width) {
    const {rows, axis_title, suffix} = this.data;
    const left = gutterFor(
      rows.map(row => row.name),
      width,
    );
    const textRoom = Math.ceil(widest(rows.map(row => row.text))) + 12;
    const isTextBeside = width - left - textRoom >= 0.42 * width;
    const right = width - (isTextBeside ? textRoom : 4);
    const longest = Math.max(
      ...rows.flatMap(row => [row.mark ?? 0, row.whisker?.[1] ?? 0, ...row.pieces.map(piece => piece.end)]),
    );
    const nearLimits = rows.map(row => row.limit).filter(limit => limit <= FARTHEST_LIMIT * longest);
    const end = Math.max(this.data.least_end, longest, ...nearLimits) * 1.02 || 1;
    const xOf = value => left + ((right - left) * value) / end;
    const ticks = ticksOf(0, end, right - left, suffix);

    for (const row of rows) {
      textStrip(this.place, row.heading, width, {weight: 600, fill: INK});
      const textStyle = row.is_late ? {fill: LATE} : {fill: MUTED};
      const isNameBeside = textWidth(row.name) <= left - 10;
      const nameLines = isNameBeside ? [] : wrapped(row.name, width - 2);
      const textLines = isTextBeside ? [] : wrapped(row.text, width - left - 2);
      const top = (nameLines.length + textLines.length) * LINE_HEIGHT + (nameLines.length || textLines.length ? 4 : 0);
      const middle = top + 12;
      const svg = strip(this.place, width, top + 24);
      for (const tick of ticks) line(svg, xOf(tick.value), top, xOf(tick.value), top + 24, RULE);
      if (isNameBeside) write(svg, row.name, left - 8, middle, {anchor: "end"});
      write(svg, nameLines, 0, 12);
      write(svg, textLines, left, 12 + nameLines.length * LINE_HEIGHT, textStyle);
      if (isTextBeside) write(svg, row.text, right + 10, middle, textStyle);
      this.drawBar(svg, {...row, limit: row.limit > end ? null : row.limit}, xOf, middle);
    }
    axisStrip(this.place, ticks, xOf, width);
    textStrip(this.place, axis_title, width, {anchor: "middle"});
  }

  drawBar(svg, row, xOf, middle) {
    if (row.whisker) {
      const [low, high] = row.whisker.map(xOf);
      shape(svg, "path", {
        d: `M${low} ${middle - 4}v8M${high} ${middle - 4}v8M${low} ${middle}H${high}`,
        stroke: MUTED,
      });
    }
    for (const piece of row.pieces.filter(each => each.end > each.start)) {
      const key = this.data.legend[piece.series] ?? piece.key;
      const x = xOf(piece.start);
      const width = Math.max(1, xOf(piece.end) - x - (piece.series === null ? 0 : 1));
      const opacity = this.isDimmed(piece.series) ? DIMMED : piece.is_pale ? 0.4 : null;
      shape(svg, "rect", {
        x,
        y: middle - 8,
        width,
        height: 16,
        rx: 2,
        fill: fillOf(key),
        opacity,
        "data-tip": piece.tip,
      });
      const room = Math.min(width, xOf(row.limit ?? Infinity) - x);
      if (piece.series !== null && !opacity && textWidth(key.name, {size: 11}) + 8 < room) {
        write(svg, key.name, x + 4, middle, {size: 11, fill: inkOn(key.colour)});
      }
    }
    if (row.mark !== null) {
      const place = {d: SYMBOLS.diamond, transform: `translate(${xOf(row.mark)} ${middle})`};
      shape(svg, "path", {...place, fill: INK, stroke: CARD});
    }
    if (row.limit !== null) {
      const x = xOf(row.limit);
      const excess = Math.max(0, ...row.pieces.map(piece => xOf(piece.end) - x));
      const red = {fill: LATE, opacity: 0.85, "pointer-events": "none", class: "late"};
      if (row.is_late && excess) shape(svg, "rect", {x, y: middle - 8, width: excess, height: 16, ...red});
      line(svg, x, middle - 12, x, middle + 12, INK, {"stroke-width": 1.5});
    }
  }
}
