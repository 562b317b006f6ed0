/* A study's runs, a page at a time. The filter and the page are kept in the address, so Back returns to them. */
const RUNS_PER_PAGE = 20;
/** The cells that the filter searches, besides the reason: the instance, the solver, the seed and the status. */
const NAMING_CELLS = 4;
const MOST_PRINTED_RUNS = 2000;

class RunList {
  constructor(section) {
    this.section = section;
    this.data = JSON.parse(section.querySelector("script").textContent);
    [this.filter, this.previous, this.next] = ["filter", "previous", "next"].map(id => document.getElementById(id));
    this.filter.oninput = () => this.go(0);
    this.previous.onclick = () => this.go(this.first - RUNS_PER_PAGE);
    this.next.onclick = () => this.go(this.first + RUNS_PER_PAGE);
    const kept = new URLSearchParams(location.hash.slice(1));
    this.filter.autocomplete = "off";
    this.filter.value = kept.get("filter") ?? "";
    this.first = Math.max(0, parseInt(kept.get("first")) || 0);
  }

  go(first) {
    this.first = first;
    history.replaceState(null, "", `#${new URLSearchParams({filter: this.filter.value, first})}`);
    this.redraw();
  }

  /** The runs that have every word. A whole name, such as a solver's, is not sought in reasons, which name others. */
  filtered() {
    const {rows} = this.data;
    const namesOf = run => run.cells.slice(0, NAMING_CELLS).join(" ").toLowerCase();
    const reasonOf = run => run.reason.join("").toLowerCase();
    return wordsOf(this.filter).reduce((found, word) => {
      const textOf = rows.some(run => namesOf(run).split(" ").includes(word))
        ? namesOf
        : run => `${namesOf(run)} ${reasonOf(run)}`;
      return found.filter(run => textOf(run).includes(word));
    }, rows);
  }

  redraw() {
    const {columns, classes, rows} = this.data;
    const found = this.filtered();
    if (this.first >= found.length) this.first = 0;
    const [first, count] = view.isPaper ? [0, MOST_PRINTED_RUNS] : [this.first, RUNS_PER_PAGE];
    const shown = found.slice(first, first + count);

    const table = document.createElement("table");
    const head = table.createTHead().insertRow();
    columns.forEach((textContent, column) =>
      element(head, "th", {textContent, scope: "col", className: classes[column]}),
    );
    const body = table.createTBody();
    for (const run of shown) {
      const row = element(body, "tr", {className: run.has_failed ? "marked" : ""});
      run.cells.forEach((textContent, column) => {
        const cell = element(row, "td", {className: classes[column]});
        if (column === 0 && run.page) element(cell, "a", {textContent, href: run.page});
        else cell.append(textContent);
      });
      const reason = element(row, "td", {className: classes.at(-1)});
      run.reason.forEach((textContent, place) => element(reason, place % 2 ? "code" : "span", {textContent}));
    }
    const place = this.section.querySelector(".sheets");
    showFolded(place, table, roomIn(this.section));
    const position = `${Math.min(first + 1, found.length)} to ${first + shown.length} of ${found.length}`;
    document.getElementById("position").textContent = position;
    if (view.isPaper && shown.length < rows.length) {
      element(place, "p", {
        className: "caption",
        textContent: `These are ${shown.length} of the ${rows.length} runs. runs.csv has all.`,
      });
    }
    this.previous.disabled = first === 0;
    this.next.disabled = first + shown.length >= found.length;
  }
}
