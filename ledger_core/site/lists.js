// Narrows and pages a list that the page holds whole, and keeps each choice in the address.
// A test holds these matches to those of render/choices.py.

const ON_A_PAGE = 25;
const TERM = /not[ _-](?:supported|evaluable)\b|not [se]\w*$|\S+/g;

const folded = (text) => text.toUpperCase().toLowerCase().replaceAll("ς", "σ");

const MATCHES = {
  find: (item, words) =>
    (folded(words).trim().split(/\s+/).join(" ").match(TERM) ?? []).every(
      (term) =>
        item.states.some((state) => state.startsWith(term.replace(/^not[_-]/, "not "))) ||
        term.split(" ").every((word) => item.text.includes(word)),
    ),
  label: (item, label) => item.label === folded(label),
  stage: (item, stage) => item.stages.includes(folded(stage)),
  ledger: (item, ledger) => item.ledger === ledger,
  model: (item, model) => item.models.includes(model),
  disagree: (item) => item.disagree,
  tag: (item, tag) => item.tags.includes(tag),
};

// An original with its repeats. Anything else stands alone.
function familiesIn(list) {
  const families = [];
  for (const element of list.querySelectorAll("[data-searchable]")) {
    if (!element.matches(".repeat")) families.push([]);
    families.at(-1).push({ element, facts: JSON.parse(element.dataset.searchable) });
  }
  return families;
}

function fillFrom(address, form) {
  for (const box of form.elements) {
    const value = address.get(box.name) ?? "";
    // A value that is no option still applies, and finds nothing.
    if (box.options && ![...box.options].some((each) => each.value === value)) box.add(new Option(value, value));
    if (box.type === "checkbox") box.checked = value.toLowerCase() === "true";
    else box.value = value;
  }
}

function makeSearchable(section) {
  const [form, status, pager] = ["form", "[role=status]", ".pager"].map((each) => section.querySelector(each));
  const lists = [...section.querySelectorAll(".items")].map((element) => ({ element, families: familiesIn(element) }));
  const address = new URLSearchParams(location.search);
  let page = Number(address.get("page") ?? 1);

  function draw() {
    const wanted = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
    const list = lists.at(wanted.has("find") || wanted.has("ledger") ? -1 : 0);
    const items = list.families.flat();
    const found = new Set(items.filter(({ facts }) => [...wanted].every(([name, value]) => MATCHES[name](facts, value))));
    const families = list.families.filter((family) => family.some((item) => found.has(item)));
    const pages = Math.max(1, Math.ceil(families.length / ON_A_PAGE));
    if (!(Number.isInteger(page) && page >= 1 && page <= pages)) page = 1;
    const shown = new Set(families.slice((page - 1) * ON_A_PAGE, page * ON_A_PAGE).flat());
    for (const each of lists) each.element.hidden = each !== list;
    for (const item of items) {
      item.element.hidden = !shown.has(item);
      item.element.classList.toggle("no-match", !found.has(item));
    }
    const total = `${items.length.toLocaleString("en")} ${section.dataset.list}${items.length === 1 ? "" : "s"}`;
    status.textContent = wanted.size ? `Found: ${found.size.toLocaleString("en")} of ${total}.` : "";
    const [previous, place, next] = pager.children;
    [pager.hidden, previous.disabled, next.disabled] = [pages === 1, page === 1, page === pages];
    place.textContent = `Page ${page} of ${pages}`;
    if (page > 1) wanted.set("page", page);
    return wanted;
  }

  function turnTo(number) {
    page = number;
    history.replaceState(null, "", `${location.pathname}?${draw()}`.replace(/\?$/, "") + location.hash);
  }

  form.hidden = false;
  form.onsubmit = () => false;
  form.oninput = () => turnTo(1);
  for (const button of pager.querySelectorAll("button")) {
    button.onclick = () => (turnTo(page + Number(button.value)), section.scrollIntoView());
  }
  form.autocomplete = "off"; // The address decides, and not what the browser remembers.
  fillFrom(address, form);
  if (draw().size || address.has("page")) {
    section.open = true;
    section.scrollIntoView();
  }
}

function openQuestion() {
  const asked = document.getElementById(location.hash.slice(1))?.querySelector("details.asked");
  if (!asked) return;
  asked.open = true;
  asked.scrollIntoView();
}

document.querySelectorAll("[data-list]").forEach(makeSearchable);
addEventListener("hashchange", openQuestion);
openQuestion();
