const element = (id) => document.getElementById(id);
const rows = [...element("series").tBodies[0].rows];

function draw(place, figure) {
  const { data, layout } = structuredClone(figure);
  for (const trace of data) {
    if (typeof trace.x === "string") trace.x = times[trace.x].slice(-trace.y.length);
  }
  Plotly.react(place, data, layout, { responsive: true, displayModeBar: false });
}

function choose(row) {
  rows.forEach((each) => each.classList.toggle("chosen", each === row));
  element("series-name").textContent = row.cells[0].textContent;
  element("series-about").textContent = row.dataset.about;
  draw(element("series-chart"), figures.series[rows.indexOf(row)]);
}

// A search looks through every list.
function fill() {
  const words = element("search").value.toLowerCase().split(/[\s,]+/).filter(Boolean);
  const matches = (row) => words.every((word) => row.cells[0].textContent.toLowerCase().includes(word));
  const shown = words.length ? rows.filter(matches) : lists[element("list").value].map((i) => rows[i]);
  element("series").tBodies[0].replaceChildren(...shown);
  element("nothing").hidden = shown.length > 0;
  if (shown.length) choose(shown[0]);
}

for (const row of rows) row.onclick = row.onfocus = () => choose(row);
element("search").oninput = fill;
element("list").onchange = () => {
  element("search").value = "";
  fill();
};
fill();

if (element("total")) {
  element("total").onchange = () => draw(element("total-chart"), figures.totals[element("total").value]);
  element("total").onchange();
}
document.querySelectorAll(".extra").forEach((place, i) => draw(place, figures.extras[i]));
