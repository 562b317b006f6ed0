/* The theme: the system's until the reader picks the other. Paper is always light. */
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
/** Whether the reader has picked the other theme, and whether the page is laid out for printing. */
const view = {isFlipped: false, isPaper: false};

function applyTheme() {
  const isDark = !view.isPaper && systemIsDark.matches !== view.isFlipped;
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  document.documentElement.classList.toggle("paper", view.isPaper);
}
applyTheme();
