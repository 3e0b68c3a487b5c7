// Reads the pasted-files format in the browser, and sends the server each file's rows and bytes: whole
// numbers, and nothing else. It mirrors pasted.py and columns.py in designs/specialists; both sides must
// pass tests/estimator/pasted_cases.json.

const SPACE = " \\t\\v\\f\\u00a0\\u2007\\u200b\\u202f\\u3000\\ufeff";
const IS_SPACE = new RegExp(`[${SPACE}]`);
const BLANK = new RegExp(`^[${SPACE},;"]*$`);
const SEPARATORS = ["\t", ";", ","];
const CELL = Object.fromEntries(
  SEPARATORS.map((mark) => [mark, new RegExp(`( *)"((?:[^"]|"")*)" *(?=${mark}|$)|[^${mark}]*`, "y")]),
);
const NAME = /^(name|item|product|key|label|term)s?$/;
const VALUE = /^(value|price|cost|amount|quantity|qty|count|score|description|definition)s?( ?\(.*\))?$/s;
const NUMBER = /^[-+−(]?[$€£¥₹]? ?[-.]?[0-9]/;
const DIGIT = /\p{Nd}/u;
const MISSING = /^(|n\/?a|nan|-?inf|null|none|nil|unknown|missing|tb[acd]|free|[-–—?]+|#.*)$/s;
const PYTHON_SPACE = /[\t-\r\x1c-\x20\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]+/;
const MOST_QUOTED = 80;
const PAUSE_MS = 350;
const KEPT = "science-engine pasted files";

class Mistake extends Error {}

const utf8Length = (text) => new TextEncoder().encode(text).length;
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const quoted = (text) => `“${text.length > MOST_QUOTED ? `${text.slice(0, MOST_QUOTED)}…` : text}”`;

function trim(text) {
  let [start, end] = [0, text.length];
  while (start < end && IS_SPACE.test(text[start])) start++;
  while (end > start && IS_SPACE.test(text[end - 1])) end--;
  return text.slice(start, end);
}

function separatorOf(lines) {
  const bare = lines.map((line) => line.text.replace(/(^|[\t;,]) *"(?:[^"]|"")*"/g, "$1"));
  const shared = SEPARATORS.filter((mark) => bare.every((text) => text.includes(mark)));
  if (shared.join("") === ";," && bare.every((text) => /^[^;,]*,[^;]*; /.test(text))) return ",";
  return shared[0];
}

function refuse(line, message) {
  throw new Mistake(`Line ${line.number}: ${message}\nThe line reads ${quoted(line.text)}`);
}

function cellsOf(line, separator = separatorOf([line]) ?? ",") {
  const cells = Array(separator === "\t" ? line.indent : 0).fill("");
  const pattern = CELL[separator];
  for (let position = 0; position <= line.text.length; position = pattern.lastIndex + 1) {
    pattern.lastIndex = position;
    const [whole, indent, inQuotes] = pattern.exec(line.text);
    cells.push(inQuotes === undefined ? whole : indent + inQuotes.replaceAll('""', '"'));
  }
  while (cells.length > 1 && !trim(cells.at(-1))) cells.pop();
  return cells;
}

function nameAndValue(line, separator = separatorOf([line]) ?? ",") {
  const [name, ...values] = cellsOf(line, separator);
  const joined = separator === "\t" ? values.filter(Boolean).join(", ") : values.join(separator);
  const value = trim(values[0] ?? "") && trim(joined);
  if (value.lastIndexOf('"') === 0 && !line.text.endsWith('"')) {
    refuse(line, "a quote is not closed. A row must stay on one line.");
  }
  return [trim(name), value];
}

function isHeader(head, below) {
  if ([NAME, VALUE].every((usual) => head.some((cell) => usual.test(cell)))) return true;
  if (head.length < 2 || below.every((row) => row.length < head.length)) return false;
  if (head.some((cell) => NUMBER.test(cell))) return false;
  return head.some((heading, column) => {
    const cells = below.map((row) => row[column] ?? "").filter((cell) => !MISSING.test(cell.toLowerCase()));
    const numbers = cells.filter((cell) => NUMBER.test(cell)).length;
    const isAWord = !MISSING.test(heading) && !DIGIT.test(heading);
    if (numbers && VALUE.test(heading)) return true;
    return isAWord && numbers >= (head.length === 2 ? 2 : 1) && cells.every((cell) => DIGIT.test(cell));
  });
}

function columnsOf(head, line, written, rows) {
  const named = ["name", "value"].map((heading) => head.indexOf(heading));
  if (named.every((column) => column >= 0 && head.lastIndexOf(head[column]) === column)) return named;
  if (head.length === 2) {
    if (NAME.test(head[0]) || VALUE.test(head[1])) return [0, 1];
    if (NAME.test(head[1]) || VALUE.test(head[0])) return [1, 0];
    if (!rows.every(([first, second = ""]) => NUMBER.test(first) && !NUMBER.test(second))) return [0, 1];
  }
  const listed = written.map(quoted).join(", ");
  refuse(line, `it is not clear which columns hold the names and the values. Head them “name” and “value”. The columns are ${listed}.`);
}

function requireDistinct(firstSeen, here) {
  const key = here.name.normalize("NFC").split(PYTHON_SPACE).filter(Boolean).join(" ");
  if (!firstSeen.has(key)) firstSeen.set(key, here);
  const other = firstSeen.get(key);
  const subject = `the name ${quoted(here.name)}`;
  if (other.file !== here.file) {
    const files = `${quoted(here.file.name)} and also in ${quoted(other.file.name)} (line ${other.line.number})`;
    refuse(here.line, `${subject} is in ${files}. A name must lead to one file: rename one of them. If this row is a header, write it as “name, value”.`);
  }
  if (other.value !== here.value) {
    refuse(here.line, `${subject} has another value on line ${other.line.number}, so no answer could be graded.`);
  }
}

function readBlock([first, ...rest], firstSeen) {
  const [name, ...beside] = cellsOf({ ...first, indent: 0 });
  if (beside.length) {
    refuse(first, "a block must start with its file's name, and this is a row. Add a name above it, or put a name that holds a comma in quotes.");
  }
  const shared = separatorOf(rest);
  const margin = rest.reduce((least, line) => Math.min(least, line.indent), Infinity);
  const lines = rest.map((line) => ({ ...line, indent: line.indent - margin }));
  let rows = lines.map((line) => cellsOf(line, shared).map(trim));
  const top = rows[0] ?? [];
  const head = top.map((cell) => cell.toLowerCase());
  const columns = isHeader(head, rows.slice(1)) ? columnsOf(head, lines.shift(), rows.shift(), rows) : null;
  if (!columns || (head.length === 2 && columns[0] === 0)) {
    rows = lines.map((line) => nameAndValue(line, shared));
  } else {
    const wider = rows.findIndex((row) => row.length > head.length);
    if (wider >= 0) refuse(lines[wider], "more cells than the header has.");
    rows = rows.map((row) => columns.map((column) => row[column] ?? ""));
  }
  if (!rows.length) refuse(first, "this file has no rows. Put “name, value” rows right under its name.");
  const file = { name: trim(name), rows, ...(columns && { headings: columns.map((column) => top[column]) }) };
  rows.forEach(([rowName, value], index) => {
    if (!rowName || !value) refuse(lines[index], `this row has no ${value ? "name" : "value"}. Write it as “name, value”.`);
    requireDistinct(firstSeen, { file, line: lines[index], name: rowName, value });
  });
  return file;
}

export function readPasted(text, { mostBytes, mostFiles, mostLines }) {
  if (utf8Length(text) > mostBytes) throw new Mistake(`The text is over the limit of ${mostBytes / 1e6} MB.`);
  const blocks = [[]];
  text.split(/\r\n|\r|\n/).forEach((line, index) => {
    if (BLANK.test(line)) blocks.push([]);
    else blocks.at(-1).push({ number: index + 1, text: trim(line), indent: line.search(/[^\t]/) });
  });
  if (blocks.flat().length > mostLines) throw new Mistake(`The text is over the limit of ${counted(mostLines, "row")}.`);
  const firstSeen = new Map();
  const files = blocks.filter((block) => block.length).map((block) => readBlock(block, firstSeen));
  if (files.length > mostFiles) {
    throw new Mistake(`The text holds ${counted(files.length, "file")}, and the limit is ${mostFiles.toLocaleString("en")}.`);
  }
  return files;
}

export const sizeOf = ({ rows }) => [rows.length, utf8Length(rows.map((row) => row.join(", ")).join("\n"))];

function howItWasRead({ name, rows, headings }) {
  const header = headings ? `a header, with names under ${quoted(headings[0])} and values under ${quoted(headings[1])}` : "no header";
  const item = document.createElement("li");
  item.textContent = `${quoted(name)}: ${counted(rows.length, "row")}; ${header}; the first is ${rows[0].map(quoted).join(" = ")}`;
  return item;
}

// The tab's own storage brings the text back after Back or a reload, and is never sent anywhere.
function keep(text) {
  try {
    sessionStorage.removeItem(KEPT);
    sessionStorage.setItem(KEPT, text);
  } catch {
    // It is over the browser's quota, or storage is off. It is counted all the same.
  }
}

function kept() {
  try {
    return sessionStorage.getItem(KEPT) ?? "";
  } catch {
    return "";
  }
}

export default function ({ parentElement, data, setStateValue }) {
  const box = parentElement.querySelector("textarea");
  const status = parentElement.querySelector("output");
  const list = parentElement.querySelector("ul");
  let timer;

  function count() {
    clearTimeout(timer);
    keep(box.value);
    list.replaceChildren();
    let sizes = "mistake";
    try {
      const files = readPasted(box.value, data);
      list.append(...files.map(howItWasRead));
      sizes = files.map(sizeOf);
      const [rows, bytes] = [0, 1].map((part) => sizes.reduce((sum, size) => sum + size[part], 0));
      const found = [counted(sizes.length, "file"), counted(rows, "row"), counted(bytes, "byte")];
      status.textContent = sizes.length ? `Counted here: ${found.join(", ")}.` : "";
      status.className = "";
    } catch (error) {
      status.textContent = error instanceof Mistake ? error.message : "This browser could not read the text.";
      status.className = "mistake";
    }
    setStateValue("sizes", sizes);
  }

  // Streamlit takes some letters as shortcuts, and cannot see that these are typed in a text box.
  box.onkeydown = (event) => event.stopPropagation();
  box.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(count, PAUSE_MS);
  };
  box.onchange = count; // At once on leaving the box, ahead of a click on the plan.
  if (!box.dataset.restored) {
    box.dataset.restored = "yes";
    box.value = kept();
    if (box.value) count();
  }
}
