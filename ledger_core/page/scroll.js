// Brings the top of a list into view, once for each visit to it. What is above the list may still be loading,
// so it is held there until the reader does anything.

const READERS_MOVES = ["wheel", "touchstart", "pointerdown", "keydown"];

export default function ({ data: { list, visits } }) {
  const made = (window.visitsToLists ??= {});
  if (visits <= (made[list] ?? 0)) return;
  made[list] = visits;
  const observer = new ResizeObserver(() => document.querySelector(`.st-key-top_of_${list}`)?.scrollIntoView());
  observer.observe(document.querySelector('[data-testid="stMainBlockContainer"]'));
  for (const move of READERS_MOVES) addEventListener(move, () => observer.disconnect(), { once: true, capture: true });
}
