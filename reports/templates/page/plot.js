/* Lines and points, drawn by Plotly. The legend and the axes' titles are the page's own, which wrap on a phone. */
const isTouchScreen = matchMedia("(pointer: coarse)");

class Plot extends Figure {
  draw(width) {
    const {traces, layout, height, x_title, y_title} = this.data;
    const themed = value =>
      JSON.parse(JSON.stringify(value), (key, each) =>
        /colou?r$/i.test(key) && typeof each === "string" ? withThemeColours(each) : each,
      );
    const axis = {automargin: true, gridcolor: RULE, zeroline: false, tickangle: 0, tickfont: {color: MUTED}};
    const look = {
      font: {family: FONT, size: TEXT_SIZE, color: INK},
      paper_bgcolor: CARD,
      plot_bgcolor: CARD,
      margin: {l: 10, r: 20, t: 16, b: 10},
      hoverlabel: {namelength: -1},
      showlegend: false,
      // On a touch screen, a swipe has to scroll the page.
      dragmode: isTouchScreen.matches ? false : "zoom",
      xaxis: axis,
      yaxis: {...axis, ticklabelstandoff: 4},
    };
    const shown = traces.map(trace => (this.isDimmed(trace.meta ?? null) ? {...trace, opacity: DIMMED} : trace));

    textStrip(this.place, y_title, width);
    if (this.graph?.data) setTimeout(Plotly.purge, 0, this.graph); // not at once, since it may still be drawing
    this.graph = element(this.place, "div", {style: `width: ${width}px; height: ${height}px`});
    textStrip(this.place, x_title, width, {anchor: "middle"});
    if (!window.Plotly) return;
    const config = {displayModeBar: false, showTips: false, showAxisDragHandles: false};
    Plotly.newPlot(this.graph, themed(shown), themed({template: {layout: look}, ...layout, width, height}), config);
    this.graph.on("plotly_afterplot", () => this.thinLabels());
    this.thinLabels();
  }

  /** Hide each label that would touch an earlier one, or cross the figure's edge. */
  thinLabels() {
    const frame = this.graph.getBoundingClientRect();
    // The small labels of a logarithmic axis, which Plotly sets in a smaller font, give way to the large ones.
    const sizeOf = label => parseFloat(getComputedStyle(label.firstElementChild ?? label).fontSize);
    const labels = [".annotation text", "[class$=tick] text", ".textpoint text"].flatMap(kind =>
      [...this.graph.querySelectorAll(kind)].sort((one, other) => sizeOf(other) - sizeOf(one)),
    );
    const kept = [];
    for (const label of labels) {
      const box = label.getBoundingClientRect();
      const isInside = box.left >= frame.left - 0.5 && box.right <= frame.right + 0.5 && box.top >= frame.top - 0.5;
      const touches = other =>
        box.left < other.right + 3 && other.left < box.right + 3 && box.top < other.bottom && other.top < box.bottom;
      const isKept = isInside && !kept.some(touches);
      label.style.visibility = isKept ? "" : "hidden";
      if (isKept) kept.push(box);
    }
  }
}
