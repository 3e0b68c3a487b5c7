// Saves a file that the server made after a click, once for each click.

export default function ({ data }) {
  if (!data || data.click === window.lastSavedClick) return;
  window.lastSavedClick = data.click;
  const link = document.createElement("a");
  link.href = `data:application/toml;charset=utf-8,${encodeURIComponent(data.text)}`;
  link.download = data.name;
  link.click();
}
