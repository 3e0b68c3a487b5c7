// Streamlit replaces a block's HTML whenever its text changes, which would shut what a visitor has opened.
// A <details> is known by its data-name, or else by its summary, and by those of what holds it.

function nameOf(element) {
  if (!element) return "";
  const own = element.dataset.name ?? element.querySelector("summary").textContent;
  return `${nameOf(element.parentElement?.closest("details, [data-name]"))}\n${own}`;
}

export default function () {
  const opened = (window.openedDetails ??= new Map());
  const remember = ({ target }) => target.matches(".paper details") && opened.set(nameOf(target), target.open);
  const observer = new MutationObserver((changes) => {
    for (const added of changes.flatMap((change) => [...change.addedNodes])) {
      for (const details of added.querySelectorAll?.(".paper details") ?? []) {
        details.open = opened.get(nameOf(details)) ?? details.open;
      }
    }
  });
  document.addEventListener("toggle", remember, true);
  observer.observe(document.body, { childList: true, subtree: true });
  return () => {
    document.removeEventListener("toggle", remember, true);
    observer.disconnect();
  };
}
